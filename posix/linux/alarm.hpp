#pragma once

#include <mutex>
#include <utility>

#include "runtime/io/poll_desc.hpp"

namespace polder::detail::posix {

/// What one fiber waits on while several things may wake it. Any thread may ring it.
class Alarm {
 public:
  void ring(WakeList& woken) {
    const std::lock_guard guard(rung_.lock);
    rung_.set_locked(woken);
    if (elsewhere_) elsewhere_->notify({.read = true}, woken);
  }

  /// Ends a `wait` without ringing.
  void nudge() {
    WakeList woken;
    const std::lock_guard guard(rung_.lock);
    claim_all(rung_.waiters, woken);
  }

  /// Whether it has rung since the last call.
  bool take() {
    const std::lock_guard guard(rung_.lock);
    return std::exchange(rung_.is_set, false);
  }

  Status wait(const WaitOptions& options) { return rung_.wait(options); }

  /// Waits for this or for an event in the record's read lane.
  Status wait_beside(PollDesc& desc) {
    if (!move_to(&desc)) return {};
    const Status status = desc.wait(Lane::read);
    move_to(nullptr);
    return status;
  }

 private:
  bool move_to(PollDesc* desc) {
    const std::lock_guard guard(rung_.lock);
    elsewhere_ = rung_.is_set ? nullptr : desc;
    return !rung_.is_set;
  }

  EventCore rung_;  // Its lock guards the next too.
  PollDesc* elsewhere_ = nullptr;
};

}  // namespace polder::detail::posix
