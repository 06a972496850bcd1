#pragma once

#include <polder/detail/blocking_site.hpp>
#include <utility>

namespace polder {

/// Runs a call that blocks its thread, while the other fibers go on, and returns its result.
///
/// The call goes to one of at most 512 threads, or waits for one. Once a lambda has proved quick it borrows the
/// worker's thread instead, until it is slow again. Either way it has a thread's stack, is outside any fiber, and
/// leaves its `errno` for the caller. On wasm and in a simulation, up to 16 fibers with large stacks stand in for the
/// threads, so there the call holds up everything else.
///
/// Fails with `cancelled` if the fiber is cancelled before the call starts. A call that has started
/// is waited for. An exception becomes the error `exception`.
template <class Call>
[[nodiscard]] Result<ValueOf<Call&>> blocking(Call call) {
  static detail::BlockingSite site;
  return detail::blocking_at(&site, std::move(call));
}

}  // namespace polder
