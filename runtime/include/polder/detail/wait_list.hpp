#pragma once

#include <polder/detail/list.hpp>

namespace polder::detail {

class Waiter;

/// A waiter's place in a `WaitList`. It lives on that waiter's stack.
struct WaitNode : Link<> {
  Waiter* waiter = nullptr;
  bool served = false;  // Set by the waker when it has done what was waited for.
};

using WaitList = List<WaitNode>;

}  // namespace polder::detail
