#pragma once

#include <algorithm>
#include <polder/fiber.hpp>

#include "runtime/io/poll_desc.hpp"

namespace polder::detail {

/// `wait_for_hang_up` once the input has ended. No WASI host has an event for a reset that follows, so it asks
/// `is_disconnected` at pauses that double up to a second.
template <class IsDisconnected>
Result<HangUp> wait_after_end_of_input(PollDesc& desc, HangUp extent, IsDisconnected is_disconnected) {
  using namespace std::chrono_literals;
  for (Clock::duration pause = 1ms;; pause = std::min<Clock::duration>(2 * pause, 1s)) {
    if (is_disconnected()) return HangUp::both;
    if (extent == HangUp::input) return HangUp::input;
    const CancelScope scope(pause, false);
    const Status status = desc.wait(Lane::watch);
    if (!status && (status.error() != Errc::cancelled || !scope.ran_out())) return fail(status.error());
  }
}

}  // namespace polder::detail
