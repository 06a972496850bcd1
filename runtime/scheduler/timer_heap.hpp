#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <polder/detail/spin_lock.hpp>
#include <polder/time.hpp>
#include <vector>

#include "runtime/scheduler/waiter.hpp"

namespace polder::detail {

class TimerHeap;

/// A fiber's one timer, which serves all its waits.
struct Timer : Link<> {
  static constexpr std::uint32_t unlisted = UINT32_MAX;
  static constexpr std::uint32_t overflowed = UINT32_MAX - 1;

  explicit Timer(Waiter& owner) : waiter(&owner) {}

  Waiter* waiter;
  TimerHeap* heap = nullptr;  // Only the fiber touches this. That heap's lock guards the rest.
  Time due = Time::max();
  std::uint32_t slot = unlisted;
};

// A processor's timers. Any thread may fire them.
//
// Most timers are stopped long before they are due, and started again a little later: a deadline that
// moves with each request. So stopping leaves the entry in the heap, and starting keeps an entry whose
// key is early enough. Only when that key comes up is the entry moved or dropped. A fiber has one
// entry at most, so the heap never outgrows the number of fibers.
//
// Starting a timer cannot fail. If there is no memory for the heap to grow, the timer waits in a plain list.
class TimerHeap {
 public:
  /// Starts the timer, and takes it from any other heap. Gives whether the heap is now due sooner.
  bool start(Timer& timer, Time due);

  /// Once this returns, the timer claims nobody.
  static void stop(Timer& timer);

  /// Unlists the timer.
  static void forget(Timer& timer);

  /// Claims the waiters whose timers are due.
  void fire(Time now, WakeList& woken);

  /// When to call `fire` next: for the first timer, or `batch` later if many are due by then.
  [[nodiscard]] Time time_to_wake(Clock::duration batch);

 private:
  struct Entry {
    Time key;  // At most the timer's `due`.
    std::uint32_t slot = 0;
  };

  // Where a timer's entry is. Writing that into the timer, on its fiber's stack, would miss the cache at each level.
  struct Slot {
    Timer* timer = nullptr;
    std::size_t index = 0;
  };

  void list_by(Timer& timer, Time due);
  void grow(std::unique_lock<SpinLock>& held);
  void prefetch_due(std::size_t index, Time now) const;
  void fire_overflow(Time now, WakeList& woken);
  void note_earliest();
  [[nodiscard]] std::size_t count_due(std::size_t index, Time by, std::size_t most) const;
  void remove(std::size_t index);
  void settle(std::size_t index, Entry entry);
  void place(std::size_t index, Entry entry);

  SpinLock lock_;
  // The first `size_` are a 4-ary heap: one cache line of children, and half the levels. The rest have the free slots.
  std::vector<Entry> entries_;
  std::size_t size_ = 0;
  std::vector<Slot> slots_;
  std::atomic<Time> earliest_{Time::max()};  // No timer is due before this.
  List<Timer> overflow_;
  Time overflow_key_ = Time::max();  // None of those is due before this.
};

}  // namespace polder::detail
