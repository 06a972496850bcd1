// What a worker does when it has no fiber: it steals, or sleeps. `IdleWorkers` has the protocol.
//
// Moving a fiber costs cache misses on both sides, and its locks are then contended. Whether that pays shows
// afterwards, in how long the theft kept the thief busy. If it did not, the thief naps before it takes more.
#include <algorithm>
#include <utility>

#include "runtime/scheduler/scheduler.hpp"
#include "runtime/scheduler/worker.hpp"

namespace polder::detail {

namespace {

constexpr std::chrono::microseconds shortest_gainful_theft(50);

constexpr std::chrono::microseconds shortest_shared_burst(250);

// Naps double between these. The second bounds how long work that is worth moving waits, after a run of work that was
// not.
constexpr Clock::duration shortest_nap = std::chrono::microseconds(50);
constexpr Clock::duration longest_nap = std::chrono::microseconds(400);

// A thief tries so many offers before it naps, however many processors there are.
constexpr int most_victims = 4;

std::uint64_t length_of(const WaiterQueue& queue) {
  std::uint64_t length = 0;
  for (const Waiter* each = queue.front(); each; each = WaiterQueue::after(*each)) ++length;
  return length;
}

}  // namespace

void Worker::find_work(bool has_just_polled) {
  if (platform::has_threads) {
    if (!processor_.is_out_of_work()) return;
    judge_last_theft();
    if (!has_declined_ && idle_.offers.find()) {
      if (has_just_polled) {
        if (steal()) return;
      } else {  // Its own sockets come first.
        WakeList woken;
        poll_unless_taken(woken);
        processor_.push_woken(woken);
        return;
      }
    }
  }
  sleep();
}

void Worker::judge_last_theft() {
  if (last_theft_ == Time::max()) return;
  has_declined_ = scheduler_.now() - std::exchange(last_theft_, Time::max()) < shortest_gainful_theft;
  if (!has_declined_) nap_length_ = {};
}

bool Worker::steal() {
  const std::span<Processor> processors = scheduler_.processors();
  now_ = scheduler_.now();
  auto start = static_cast<std::size_t>(random() % processors.size());
  std::optional<std::size_t> first;
  for (int tried = 0; tried < most_victims; ++tried) {
    const auto victim = idle_.offers.find(start);
    if (!victim || victim == first) break;
    if (const WaiterQueue taken = processors[*victim].steal(now_); !taken.empty()) {
      processor_.steals.add();
      if (processor_.events.is_on()) record({.kind = Event::Kind::steals, .fiber = length_of(taken)});
      processor_.push_all(taken);
      last_theft_ = now_;
      return true;
    }
    if (!first) first = victim;
    start = (*victim + 1) % processors.size();
  }
  has_declined_ = first.has_value();
  return false;
}

void Worker::sleep() {
  // The monitor leaves at once. So does a worker that this one replaces, which `hand_over` wakes.
  for (unsigned round = 0; !processor_.try_take_poller(); ++round) {
    if (must_leave()) return;
    platform::relax(round);
  }
  if (platform::has_threads) idle_.announce(processor_.index());
  if (pinned_ != 0) mailbox_.sleeps_in.store(&processor_.poller());
  const Time until = time_to_wake();
  // With threads, another might still bring work. The monitor judges that.
  if (!scheduler_.has_threads()) scheduler_.check_for_deadlock();

  WakeList woken;
  Duration timeout = Duration::forever();
  if (until != Time::max()) timeout = until == Time::min() ? Clock::duration() : until - scheduler_.now();
  poll(timeout, woken);
  if (pinned_ != 0) mailbox_.sleeps_in.store(nullptr);
  if (platform::has_threads) idle_.withdraw(processor_.index());
  processor_.leave_poller();
  has_slept_ = true;

  processor_.timers.fire(now_, woken);
  processor_.push_woken(woken);
  scheduler_.wake_monitor();
  turns_until_tick_.store(turns_per_tick_, std::memory_order_relaxed);
}

// The last look, after announcing a sleep. The minimum means not to sleep at all.
Time Worker::time_to_wake() {
  if (!processor_.is_out_of_work() || has_mail() || must_leave()) return Time::min();
  const Time timers = std::min(processor_.timers.time_to_wake(scheduler_.order().timer_batch), refresh_trace_file());
  if (!platform::has_threads) return timers;

  const std::size_t self = processor_.index();
  if (std::exchange(has_declined_, false)) {
    nap_length_ = std::clamp(2 * nap_length_, shortest_nap, longest_nap);
    return idle_.try_to_search(self) ? std::min(timers, scheduler_.now() + nap_length_) : timers;
  }
  nap_length_ = {};
  idle_.step_down(self);
  return idle_.offers.find() && idle_.try_to_search(self) ? Time::min() : timers;
}

// For a worker that goes back to its fibers, or leaves. If it has slept, others may have counted on it to search.
void Worker::pass_on_search() {
  const bool has_slept = std::exchange(has_slept_, false);
  if (has_slept) {
    woke_at_ = now_;
    static_cast<void>(processor_.is_out_of_work());  // Or the fiber that it has just taken would still be on offer.
    idle_.step_down(processor_.index());
  }
  const bool is_new_offer = processor_.offer_backlog(most_kept());
  if (is_new_offer || (has_slept && idle_.offers.find())) idle_.call_searcher();
}

// How many ready fibers it expects to get through before another worker could be of use. If it is wrong, the next tick
// or the monitor finds out.
std::size_t Worker::most_kept() const {
  const Clock::duration time_left = shortest_shared_burst - (now_ - woke_at_);
  if (time_left <= Clock::duration::zero() || last_theft_ != Time::max() || must_leave()) return 0;
  return static_cast<std::size_t>((turns_per_tick_ - 1) * time_left / tick_period);
}

}  // namespace polder::detail
