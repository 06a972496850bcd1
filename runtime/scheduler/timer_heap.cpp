#include "runtime/scheduler/timer_heap.hpp"

#include <algorithm>
#include <mutex>
#include <polder/allocating.hpp>
#include <utility>

#include "runtime/contract/platform.hpp"

namespace polder::detail {

namespace {
constexpr std::size_t arity = 4;
constexpr std::size_t first_capacity = 64;
constexpr std::size_t fewest_to_batch = 16;
}  // namespace

bool TimerHeap::start(Timer& timer, Time due) {
  if (timer.heap != this) forget(timer);
  timer.heap = this;
  std::unique_lock guard(lock_);
  if (timer.slot == Timer::unlisted && size_ == entries_.size()) [[unlikely]]
    grow(guard);
  const bool is_first = due < earliest_.load(std::memory_order_relaxed);
  list_by(timer, due);
  return is_first;
}

// Allocates and frees with the lock released, so another thread may use up the room again.
void TimerHeap::grow(std::unique_lock<SpinLock>& held) {
  const std::size_t wanted = std::max(entries_.size() * 2, first_capacity);
  held.unlock();
  static_cast<void>(allocating([&] {
    std::vector<Entry> entries(wanted);
    std::vector<Slot> slots(wanted);
    for (std::size_t index = 0; index < wanted; ++index) entries[index].slot = static_cast<std::uint32_t>(index);
    const std::lock_guard guard(lock_);
    if (wanted > entries_.size()) {
      std::ranges::copy(entries_, entries.begin());
      std::ranges::copy(slots_, slots.begin());
      entries_.swap(entries);
      slots_.swap(slots);
    }
  }));
  held.lock();
}

void TimerHeap::list_by(Timer& timer, Time due) {
  timer.due = due;
  if (timer.slot == Timer::unlisted && size_ == entries_.size()) [[unlikely]] {
    overflow_.push_back(timer);
    timer.slot = Timer::overflowed;
  }
  if (timer.slot == Timer::overflowed) [[unlikely]] {
    overflow_key_ = std::min(overflow_key_, due);
    note_earliest();
  } else if (timer.slot == Timer::unlisted) {
    timer.slot = entries_[size_].slot;
    slots_[timer.slot].timer = &timer;
    settle(size_++, {due, timer.slot});
  } else if (const std::size_t index = slots_[timer.slot].index; due < entries_[index].key) {
    settle(index, {due, timer.slot});
  }
}

void TimerHeap::stop(Timer& timer) {
  const std::lock_guard guard(timer.heap->lock_);
  timer.due = Time::max();
}

void TimerHeap::forget(Timer& timer) {
  if (!timer.heap) return;
  const std::lock_guard guard(timer.heap->lock_);
  if (timer.slot == Timer::overflowed) {
    timer.heap->overflow_.remove(timer);
    timer.slot = Timer::unlisted;
  } else if (timer.slot != Timer::unlisted) {
    timer.heap->remove(timer.heap->slots_[timer.slot].index);
  }
}

void TimerHeap::fire(Time now, WakeList& woken) {
  if (now < earliest_.load(std::memory_order_relaxed)) return;
  const std::lock_guard guard(lock_);
  prefetch_due(0, now);
  while (size_ != 0 && entries_.front().key <= now) {
    Timer& timer = *slots_[entries_.front().slot].timer;
    if (timer.due != entries_.front().key && timer.due != Time::max()) {
      settle(0, {timer.due, timer.slot});  // Even if it is due, so that timers fire in order.
      continue;
    }
    remove(0);
    if (timer.due <= now && timer.waiter->claim(WakeCause::timer)) woken.add(*timer.waiter);
  }
  if (overflow_key_ <= now) [[unlikely]]
    fire_overflow(now, woken);
}

// Each timer lies on a page of its own, so their misses had better overlap. That saves a tenth of a sleep.
void TimerHeap::prefetch_due(std::size_t index, Time now) const {
  if (index >= size_ || entries_[index].key > now) return;
  platform::prefetch(slots_[entries_[index].slot].timer);
  for (std::size_t child = 1; child <= arity; ++child) prefetch_due(index * arity + child, now);
}

void TimerHeap::fire_overflow(Time now, WakeList& woken) {
  overflow_key_ = Time::max();
  for (Timer* next = overflow_.front(); next;) {
    Timer& timer = *std::exchange(next, List<Timer>::after(*next));
    if (timer.due > now && timer.due != Time::max()) {
      overflow_key_ = std::min(overflow_key_, timer.due);
      continue;
    }
    overflow_.remove(timer);
    timer.slot = Timer::unlisted;
    if (timer.due <= now && timer.waiter->claim(WakeCause::timer)) woken.add(*timer.waiter);
  }
  note_earliest();
}

void TimerHeap::note_earliest() {
  earliest_.store(size_ == 0 ? overflow_key_ : std::min(entries_.front().key, overflow_key_),
                  std::memory_order_relaxed);
}

Time TimerHeap::time_to_wake(Clock::duration batch) {
  const std::lock_guard guard(lock_);
  const Time first = earliest_.load(std::memory_order_relaxed);
  if (first > Time::max() - batch) return first;
  return count_due(0, first + batch, fewest_to_batch) == fewest_to_batch ? first + batch : first;
}

// Counts the entries from `index` down whose keys come up by then, as far as `most`.
std::size_t TimerHeap::count_due(std::size_t index, Time by, std::size_t most) const {
  if (most == 0 || index >= size_ || entries_[index].key > by) return 0;
  std::size_t count = 1;
  for (std::size_t child = 1; child <= arity; ++child) count += count_due(index * arity + child, by, most - count);
  return count;
}

void TimerHeap::remove(std::size_t index) {
  slots_[entries_[index].slot].timer->slot = Timer::unlisted;
  const Entry last = std::exchange(entries_[--size_], Entry(entries_[index]));
  if (index < size_) settle(index, last);
  if (size_ == 0) note_earliest();
}

// Puts `entry` into the hole at `index`, and moves it up or down to where it belongs.
void TimerHeap::settle(std::size_t index, Entry entry) {
  while (index > 0 && entry.key < entries_[(index - 1) / arity].key) {
    place(index, entries_[(index - 1) / arity]);
    index = (index - 1) / arity;
  }
  for (std::size_t first = index * arity + 1; first < size_; first = index * arity + 1) {
    std::size_t least = first;
    for (std::size_t child = first + 1; child < std::min(first + arity, size_); ++child) {
      least = entries_[child].key < entries_[least].key ? child : least;
    }
    if (entry.key <= entries_[least].key) break;
    place(index, entries_[least]);
    index = least;
  }
  place(index, entry);
  note_earliest();
}

void TimerHeap::place(std::size_t index, Entry entry) {
  entries_[index] = entry;
  slots_[entry.slot].index = index;
}

}  // namespace polder::detail
