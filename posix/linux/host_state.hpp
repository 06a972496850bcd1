#pragma once

#include <array>
#include <memory>

#include "posix/call.hpp"

namespace polder::detail::posix {

class ThreadPoller;

/// A thread's lock that a call has taken.
struct Hold : Link<> {
  std::uintptr_t key = 0;  // Zero in a free one.
  const Fiber* holder = nullptr;
  bool is_shared = false;
};

/// What a call keeps on Linux.
struct HostState {
  std::shared_ptr<ThreadPoller> poller;  // From its first wait for a descriptor.
  int slow_socket = -1;                  // The last on which it has had to wait for input.
  bool has_just_asked = false;           // It has sent there since.
  std::array<Hold, 64> holds;
  std::size_t holds_in_use = 0;  // No later one is.
};

/// For the end of a call.
void forget_holds(HostState& state);

}  // namespace polder::detail::posix
