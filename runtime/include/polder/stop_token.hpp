// It needs a standard library that has `std::stop_token`.
#pragma once

#include <polder/fiber.hpp>
#include <version>

#ifdef __cpp_lib_jthread
#include <stop_token>

namespace polder {

/// Calls `work` in this fiber, and cancels whatever it waits for once any fiber or thread has requested a stop. The
/// caller itself is not cancelled. It nests as `with_watcher` does, and needs no second fiber.
template <class Work>
[[nodiscard]] Result<ValueOf<Work&>> with_stop_token(const std::stop_token& token, Work work) {
  return detail::invoke_through(work, [&](detail::Callback call) {
    return detail::run_cancellable([&](detail::Callback cancel) {
      const std::stop_callback on_stop(token, cancel);
      call();
    });
  });
}

}  // namespace polder
#endif
