#pragma once

#include <polder/context.hpp>
#include <polder/time.hpp>

namespace polder::detail {

/// What `Fiber::scope_deadline` is to a fiber, for a plain thread: the earliest of its enclosing
/// `with_timeout`s. No fiber touches it, so its address never has to survive a switch.
// NOLINTNEXTLINE(bugprone-throwing-static-initialization): it is a constant.
inline constinit thread_local Deadline thread_scope_deadline = Deadline::never();

/// Likewise for `Fiber::inheritance`. Null if it has none.
inline constinit thread_local Inheritance* thread_inheritance = nullptr;

}  // namespace polder::detail
