#include "runtime/scheduler/run_queue.hpp"

#include <algorithm>

namespace polder::detail {

namespace {

// Bounds how long a thief holds the victim's lock, since each fiber taken is a cache miss. With no bound, a spawn on
// two cores costs twice as much.
constexpr std::size_t most_stolen = 64;

// How long ranks take their turn, and then ages. It bounds what a crowd adds to a timer's delay, beyond one turn.
constexpr Clock::duration shortest_phase = std::chrono::milliseconds(1);

// In a shorter queue, fibers start in the order in which they were spawned.
constexpr std::size_t shortest_to_overtake = 64;

}  // namespace

void RunQueue::pace(Time now, bool turns_are_slow) {
  if (turns_are_slow && !lists_.front().empty()) run_next_streak_ = longest_run_next_streak;
  const auto contenders = std::ranges::count(lists_, false, &WaiterQueue::empty) + (run_next_ ? 1 : 0);
  if (contenders < 2 || phase_began_ == Time::max()) {
    goes_by_age_ = false;
    phase_began_ = contenders < 2 ? Time::max() : now;
    phase_length_ = shortest_phase;
  } else if (const Clock::duration length = now - phase_began_; length >= phase_length_) {
    goes_by_age_ = !goes_by_age_;
    phase_began_ = now;
    phase_length_ = goes_by_age_ ? shortest_phase : length;  // After a slow turn, ranks get as long.
  }
}

WaiterQueue& RunQueue::oldest_list() {
  const auto age = [this](const WaiterQueue& list) { return list.empty() ? 0 : next_ticket_ - list.front()->ticket_; };
  return *std::ranges::max_element(lists_, {}, age);
}

Fiber* RunQueue::pop_any(Random& random) {
  if (choices_ == 1) return pop();
  const std::uint64_t choice = random.next();
  if (run_next_) push(*std::exchange(run_next_, nullptr));
  if (listed_ == 0) return nullptr;
  Waiter* chosen = lists_.front().front();
  for (auto skip = choice % std::min(listed_, choices_); skip > 0; --skip) chosen = WaiterQueue::after(*chosen);
  lists_.front().remove(*chosen);
  --listed_;
  return static_cast<Fiber*>(chosen);
}

void RunQueue::let_children_overtake(const Fiber& parent) {
  WaiterQueue& list = lists_[static_cast<std::size_t>(Rank::ordinary)];
  const auto is_new_child = [&](const Waiter* each) {
    return static_cast<const Fiber*>(each)->is_new_child_of(parent);
  };
  if (listed_ < shortest_to_overtake || list.empty() || is_new_child(list.front())) return;
  // One in 256 keeps to the back, which ends a chain of fibers that each spawn the next.
  if (++overtakings_ == 0) return;
  const std::uint32_t oldest = list.front()->ticket_;  // The list stays as old as it was, for those that have yielded.
  while (is_new_child(list.back())) {
    Waiter& child = *list.back();
    list.remove(child);
    child.ticket_ = oldest;
    list.push_front(child);
  }
}

WaiterQueue RunQueue::steal() {
  WaiterQueue taken;
  if (listed_ != 0) {
    const std::size_t count = std::min((listed_ + 1) / 2, most_stolen);
    listed_ -= count;
    for (std::size_t moved = 0; moved < count; ++moved) {
      WaiterQueue& list = next_list();
      Waiter& last = *list.back();
      list.remove(last);
      taken.push_front(last);
    }
  } else if (run_next_) {
    taken.push_back(*std::exchange(run_next_, nullptr));
  }
  return taken;
}

}  // namespace polder::detail
