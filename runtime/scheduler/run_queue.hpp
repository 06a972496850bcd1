#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "runtime/base/random.hpp"
#include "runtime/scheduler/fiber.hpp"

namespace polder::detail {

// The ready fibers of one processor, whose lock guards it.
//
// There is a list for each `Rank`. Fibers that a timer or the outside world has woken go first, so that they wait
// behind no crowd of new or yielding ones. While ranks compete, `pace` gives every other millisecond to whichever
// fibers have waited longest, so none starves. Either way, a fiber that yields runs after all that were ready before
// it.
class RunQueue {
 public:
  /// With more than one, it keeps one list, for `pop_any`.
  void set_choices(std::size_t choices) { choices_ = choices; }

  [[nodiscard]] bool empty() const { return listed_ == 0 && !run_next_; }
  [[nodiscard]] std::size_t size() const { return listed_ + (run_next_ ? 1 : 0); }

  void push(Waiter& fiber) {
    const bool has_timed_out = fiber.rank_ == Rank::ordinary && fiber.cause() == WakeCause::timer;
    fiber.ticket_ = next_ticket_++;
    lists_[choices_ == 1 && !has_timed_out ? static_cast<std::size_t>(fiber.rank_) : 0].push_back(fiber);
    ++listed_;
  }

  /// Ahead of the lists, while what its waker made is still in the cache. A tree of spawns is 4 times quicker.
  void push_next(Fiber& fiber) {
    if (Fiber* displaced = std::exchange(run_next_, &fiber)) push(*displaced);
  }

  void push_yielding(Fiber& fiber) {
    fiber.rank_ = Rank::yielded;
    push(fiber);
  }

  /// The next fiber to run, or null.
  Fiber* pop() {
    if (Fiber* next = std::exchange(run_next_, nullptr)) {
      if (++run_next_streak_ <= longest_run_next_streak) return next;
      push(*next);
    }
    run_next_streak_ = 0;
    if (listed_ == 0) return nullptr;
    --listed_;
    WaiterQueue& list = next_list();
    auto* next = static_cast<Fiber*>(list.pop_front());
    if (platform::has_threads && listed_ > 1 && !list.empty()) {
      static_cast<Fiber*>(list.front())->prefetch_frames();
      if (const Waiter* later = WaiterQueue::after(*list.front())) Fiber::prefetch_record(later);
    }
    return next;
  }

  /// The same, but any one of the choices.
  Fiber* pop_any(Random& random);

  /// Gives the place of `parent`, which is about to wait for fibers, to those that it has just spawned. A tree of
  /// spawns then runs depth first, and few of its fibers hold a stack at once. A tree of 111,110 is 70 times quicker.
  void let_children_overtake(const Fiber& parent);

  /// For the worker, at each tick.
  void pace(Time now, bool turns_are_slow);

  /// Takes up to half of the lists, from the back. If they are empty, takes the run-next fiber.
  WaiterQueue steal();

 private:
  // After this many run-next turns in a row the lists get one, so that two fibers which keep waking
  // each other starve nobody.
  static constexpr unsigned longest_run_next_streak = 16;

  /// The list to take from. They are not all empty.
  WaiterQueue& next_list() {
    if (goes_by_age_) [[unlikely]] {
      return oldest_list();
    }
    return lists_[!lists_[0].empty() ? 0 : !lists_[1].empty() ? 1 : 2];
  }
  WaiterQueue& oldest_list();

  bool goes_by_age_ = false;
  std::uint8_t overtakings_ = 0;
  unsigned run_next_streak_ = 0;
  std::uint32_t next_ticket_ = 0;
  Fiber* run_next_ = nullptr;
  std::array<WaiterQueue, 3> lists_;
  std::size_t listed_ = 0;
  std::size_t choices_ = 1;
  Time phase_began_ = Time::max();  // The maximum while no ranks compete.
  Clock::duration phase_length_{};
};

}  // namespace polder::detail
