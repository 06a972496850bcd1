#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <polder/detail/list.hpp>

namespace polder::detail {

enum class WakeCause : std::uint8_t { event, timer, cancel };

/// Why a fiber is ready, in the order in which a processor prefers them.
enum class Rank : std::uint8_t { urgent, ordinary, yielded };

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
  /// A set of reasons to cancel it, a bit each. The lowest is its owner's, and the others are for watchers.
  using Reasons = std::uint32_t;
  static constexpr Reasons by_owner = 1U << 1U;
  static constexpr Reasons all_reasons = 0xFFFE;

  /// Begins a wait that the `heeded` reasons end. Returns false, and begins none, if one is raised already.
  bool arm(Reasons heeded) {
    std::uint32_t state = state_.load(std::memory_order_acquire);
    do {
      if (state & heeded) return false;
    } while (!state_.compare_exchange_weak(state, state | armed | heeded << heeded_shift, std::memory_order_acq_rel,
                                           std::memory_order_acquire));
    return true;
  }

  /// Ends the wait, if nobody else has. The winner must resume the waiter through a `WakeList`.
  bool claim(WakeCause cause) {
    std::uint32_t state = state_.load(std::memory_order_relaxed);
    do {
      if (!(state & armed)) return false;
    } while (!state_.compare_exchange_weak(state, state & all_reasons, std::memory_order_acq_rel,
                                           std::memory_order_relaxed));
    cause_ = cause;
    return true;
  }

  /// Raises a reason until it is withdrawn, which the owner's never is. Returns true if that claimed the waiter.
  bool cancel(Reasons reason = by_owner) {
    const std::uint32_t wakes = reason << heeded_shift;
    std::uint32_t state = state_.load(std::memory_order_relaxed);
    while (!state_.compare_exchange_weak(state, ((state & wakes) ? state & all_reasons : state) | reason,
                                         std::memory_order_acq_rel, std::memory_order_relaxed)) {
    }
    if (!(state & wakes)) return false;
    cause_ = WakeCause::cancel;
    return true;
  }

  /// For the waiter itself, once nobody can raise the reason any more.
  void withdraw(Reasons reason) {
    if (is_cancelled_by(reason)) state_.fetch_sub(reason, std::memory_order_relaxed);
  }

  [[nodiscard]] bool is_cancelled_by(Reasons reasons) const { return state_.load(std::memory_order_acquire) & reasons; }
  [[nodiscard]] bool is_armed() const { return state_.load(std::memory_order_acquire) & armed; }
  [[nodiscard]] WakeCause cause() const { return cause_; }
  [[nodiscard]] bool is_fiber() const { return is_fiber_; }

 protected:
  explicit Waiter(bool is_fiber) : is_fiber_(is_fiber) {}

 private:
  // The state is this bit, the reasons that are raised, and while it is armed those that it heeds.
  static constexpr std::uint32_t armed = 1;
  static constexpr unsigned heeded_shift = 16;

  std::atomic<std::uint32_t> state_{0};
  WakeCause cause_ = WakeCause::event;  // Written by the winner, and read after the resume.
  bool is_fiber_;

  // For run queues. They are here to share a cache line with the link.
  friend class Fiber;
  friend class RunQueue;
  Rank rank_ = Rank::ordinary;
  std::uint32_t ticket_ = 0;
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
