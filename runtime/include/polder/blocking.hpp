#pragma once

#include <polder/detail/blocking_site.hpp>
#include <utility>

namespace polder {

/// Runs a call that blocks its thread, while the other fibers go on, and returns its result.
///
/// The call goes to one of at most 512 threads, or waits for one. Once a lambda has proved quick it
/// runs in place instead, until it is slow again. So `call` must not count on being in a fiber or on
/// a certain thread. On wasm, which has one thread, it always runs in place.
///
/// Fails with `cancelled` if the fiber is cancelled before the call starts. A call that has started
/// is waited for. An exception becomes the error `exception`.
template <class Call>
Result<detail::ValueOf<Call&>> blocking(Call call) {
  static detail::BlockingSite site;
  return detail::blocking_at(&site, std::move(call));
}

}  // namespace polder
