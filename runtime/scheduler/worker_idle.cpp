// How workers share their work, and what one does with none: it steals, or sleeps. `IdleWorkers` has the protocol.
#include <algorithm>
#include <array>
#include <utility>

#include "runtime/scheduler/scheduler.hpp"
#include "runtime/scheduler/worker.hpp"

namespace polder::detail {

namespace {

// The lookout looks this often for the lenders' timers.
constexpr std::chrono::milliseconds longest_lookout(1);

// A thief tries so many offers before it backs off, however many processors there are.
constexpr std::size_t most_victims = 4;

std::uint64_t length_of(const WaiterQueue& queue) {
  std::uint64_t length = 0;
  for (const Waiter* each = queue.front(); each; each = WaiterQueue::after(*each)) ++length;
  return length;
}

Duration time_left(Time now, Time until) { return until == Time::max() ? Duration::forever() : until - now; }

}  // namespace

void Worker::find_work(bool has_just_polled) {
  if (!platform::has_threads || scheduler_.processors().size() == 1) {
    if (processor_.is_out_of_work()) sleep();
    return;
  }
  if (!processor_.is_out_of_work()) return;
  read_clock();
  stealing_.on_queue_empty(now_);
  const bool may_steal = !stealing_.must_back_off() && idle_.offers.find();
  if (!has_just_polled && (may_steal || idle_.lenders.find())) {  // Its own sockets come first.
    WakeList woken;
    poll_unless_taken(woken);
    processor_.push_woken(woken);
    return;
  }
  stop_lending();
  if (!(may_steal && steal()) && !stand_in_for_a_lender()) sleep();
}

void Worker::read_clock() {
  const Time last = std::exchange(now_, scheduler_.now());
  burst_.on_clock_read(last, now_);
}

bool Worker::steal() {
  const std::span<Processor> processors = scheduler_.processors();
  WaiterQueue taken;
  const bool has_found = idle_.offers.any_of(static_cast<std::size_t>(random() % processors.size()), most_victims,
                                             [&](std::size_t victim) {
                                               taken = processors[victim].steal();
                                               return !taken.empty();
                                             });
  if (!has_found) {
    stealing_.on_nothing_to_steal();
    return false;
  }
  processor_.steals.add();
  if (processor_.events.is_on()) record({.kind = TraceEvent::Kind::steals, .fiber = length_of(taken)});
  processor_.push_all(taken);
  stealing_.on_stolen(now_);
  return true;
}

bool Worker::stand_in_for_a_lender() {
  const std::span<Processor> processors = scheduler_.processors();
  WakeList woken;
  const bool has_found = idle_.lenders.any_of(
      static_cast<std::size_t>(random() % processors.size()), most_victims, [&](std::size_t lender) {
        processors[lender].stand_in(now_ - scheduler_.order().timer_batch, woken);
        return woken.size() != 0;
      });
  processor_.push_woken(woken);
  return has_found;
}

void Worker::sleep() {
  // The monitor leaves at once. So does a worker that this one replaces, which `attach` wakes.
  for (unsigned round = 0; !processor_.try_take_poller(); ++round) {
    if (must_leave()) return;
    platform::relax(round);
  }
  if (platform::has_threads) idle_.announce(processor_.index());
  if (pinned_ != 0) mailbox_.sleeps_in.store(&processor_.poller());
  const Time timers = processor_.timers.time_to_wake(scheduler_.order().timer_batch);
  const std::optional<Time> until = time_to_wake(std::min(timers, refresh_trace_file()));
  // With threads, another might still bring work. The monitor judges that.
  if (!scheduler_.has_threads()) scheduler_.check_for_deadlock();

  WakeList woken;
  if (platform::has_threads && until && idle_.lenders.find() && idle_.try_to_look_out(processor_.index())) {
    poll_as_lookout(*until, woken);
  } else {
    poll(until ? time_left(*until == Time::max() ? now_ : scheduler_.now(), *until) : Duration(), woken);
  }
  if (pinned_ != 0) mailbox_.sleeps_in.store(nullptr);
  if (platform::has_threads) idle_.withdraw(processor_.index());
  processor_.leave_poller();
  burst_.on_slept();

  if (now_ >= timers) processor_.timers.fire(now_, woken);  // Or every early wake would split a batch.
  processor_.push_woken(woken);
  scheduler_.wake_monitor();
  turns_until_tick_.store(turns_per_tick_, std::memory_order_relaxed);
}

void Worker::poll_as_lookout(Time until, WakeList& woken) {
  std::array<Poller*, Poller::most_beside> others{};
  std::size_t count = 0;
  idle_.lenders.any_of(processor_.index(), others.size(), [&](std::size_t lender) {
    others[count++] = &scheduler_.processors()[lender].poller();
    return false;
  });
  poll(std::min<Duration>(time_left(scheduler_.now(), until), longest_lookout), woken, std::span(others).first(count));
  idle_.stop_looking_out();
}

// The last look, after announcing a sleep. Nothing means not to sleep at all.
std::optional<Time> Worker::time_to_wake(Time timers) {
  if (!processor_.is_out_of_work() || has_mail() || must_leave()) return std::nullopt;
  if (!platform::has_threads) return timers;

  const std::size_t self = processor_.index();
  if (const Clock::duration backoff = stealing_.on_sleep(); backoff != Clock::duration())
    return idle_.try_to_search(self) ? std::min(timers, scheduler_.now() + backoff) : timers;
  idle_.step_down(self);
  return idle_.offers.find() && idle_.try_to_search(self) ? std::nullopt : std::optional(timers);
}

void Worker::share_work() {
  const std::size_t self = processor_.index();
  // If it has slept, others may have counted on it to search or to look out.
  const bool has_slept = burst_.on_work(now_);
  if (has_slept) {
    static_cast<void>(processor_.is_out_of_work());  // Or the fiber that it has just taken would still be on offer.
    idle_.step_down(self);
  }

  // It keeps what it expects to get through in the rest of the burst. If it is wrong, a tick or the monitor finds out.
  const Clock::duration rest = burst_.time_alone(now_);
  const bool is_busy = rest == Clock::duration();
  const bool leaves = must_leave();
  const bool keeps_none = is_busy || leaves || stealing_.is_running_stolen_work();
  const bool is_new_offer =
      processor_.offer_backlog(keeps_none ? 0 : static_cast<std::size_t>((turns_per_tick_ - 1) * rest / tick_period));
  if (is_new_offer || (has_slept && idle_.offers.find())) idle_.call_searcher();

  const bool begins_to_lend = is_busy && !leaves && scheduler_.processors().size() > 1 && !std::exchange(lends_, true);
  if (begins_to_lend) idle_.lenders.add(self);
  if (leaves) stop_lending();
  if (begins_to_lend || (has_slept && idle_.lenders.find())) idle_.call_lookout();
}

void Worker::stop_lending() {
  if (std::exchange(lends_, false)) idle_.lenders.remove(processor_.index());
}

}  // namespace polder::detail
