#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <polder/detail/list.hpp>

namespace polder::detail {

enum class WakeCause : std::uint8_t { event, timer, cancel };

struct InQueue;

// A fiber or a plain thread, as those who wake it see it. An event, a timer and a cancellation may race
// to end one wait, and exactly one of them wins:
//
//   1. The waiter takes the lock of what it waits for, arms itself, adds itself there, and unlocks.
//   2. A waker finds it under that same lock (or its timer's, or its group's) and tries to claim it.
//   3. The winner finishes the hand-over, unlocks, and only then resumes the waiter, which is free
//      to destroy what it waited for.
//   4. The waiter leaves every other place where it is listed, under those locks, before it waits
//      again. So a late waker can neither touch a dead waiter nor end the next wait.
//
// A fiber may be claimed and queued before it has left its thread. See `Fiber::on_thread`.
class Waiter : public Link<InQueue> {
 public:
  /// Begins a wait. Returns false, and begins none, if it is `cancellable` and already cancelled.
  bool arm(bool cancellable) {
    const std::uint32_t bits = cancellable ? armed | wakes_on_cancel : armed;
    std::uint32_t state = state_.load(std::memory_order_acquire);
    do {
      if (cancellable && (state & cancelled)) return false;
    } while (!state_.compare_exchange_weak(state, state | bits, std::memory_order_acq_rel, std::memory_order_acquire));
    return true;
  }

  /// Ends the wait, if nobody else has. The winner must resume the waiter through a `WakeList`.
  bool claim(WakeCause cause) {
    std::uint32_t state = state_.load(std::memory_order_relaxed);
    do {
      if (!(state & armed)) return false;
    } while (
        !state_.compare_exchange_weak(state, state & cancelled, std::memory_order_acq_rel, std::memory_order_relaxed));
    cause_ = cause;
    return true;
  }

  /// Marks the waiter as cancelled for good. Returns true if that claimed it.
  bool cancel() {
    std::uint32_t state = state_.load(std::memory_order_relaxed);
    while (!state_.compare_exchange_weak(state, (state & wakes_on_cancel) ? cancelled : state | cancelled,
                                         std::memory_order_acq_rel, std::memory_order_relaxed)) {
    }
    if (!(state & wakes_on_cancel)) return false;
    cause_ = WakeCause::cancel;
    return true;
  }

  [[nodiscard]] bool is_marked_cancelled() const { return state_.load(std::memory_order_acquire) & cancelled; }
  [[nodiscard]] bool is_armed() const { return state_.load(std::memory_order_acquire) & armed; }
  [[nodiscard]] WakeCause cause() const { return cause_; }
  [[nodiscard]] bool is_fiber() const { return is_fiber_; }

 protected:
  explicit Waiter(bool is_fiber) : is_fiber_(is_fiber) {}

 private:
  static constexpr std::uint32_t armed = 1;
  static constexpr std::uint32_t wakes_on_cancel = 2;  // Set only together with `armed`.
  static constexpr std::uint32_t cancelled = 4;

  std::atomic<std::uint32_t> state_{0};
  WakeCause cause_ = WakeCause::event;  // Written by the winner, and read after the resume.
  bool is_fiber_;
};

using WaiterQueue = List<Waiter, InQueue>;

/// Claimed waiters, which it resumes when it is destroyed. Declare it before taking a lock, so that
/// this happens after the unlock.
class WakeList {
 public:
  WakeList() = default;
  WakeList(const WakeList&) = delete;
  WakeList& operator=(const WakeList&) = delete;
  ~WakeList() {
    if (size_ != 0) resume_all();
  }

  void add(Waiter& claimed) {
    waiters_.push_back(claimed);
    ++size_;
  }

  [[nodiscard]] std::size_t size() const { return size_; }

  /// For a worker that queues the waiters itself.
  WaiterQueue take() {
    const WaiterQueue taken = waiters_;
    waiters_ = {};
    size_ = 0;
    return taken;
  }

 private:
  void resume_all();

  WaiterQueue waiters_;
  std::size_t size_ = 0;
};

}  // namespace polder::detail
