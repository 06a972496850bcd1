#include "runtime/scheduler/monitor.hpp"

#include <mutex>
#include <utility>
#include <vector>

#include "runtime/scheduler/scheduler.hpp"
#include "runtime/scheduler/worker.hpp"

namespace polder::detail {

namespace {

using namespace std::chrono_literals;

// A stall is noticed within two of these after `stall_limit`.
constexpr auto round_period = 3500us;

// Waking the monitor costs a worker a system call, so it rides out short lulls.
constexpr unsigned idle_rounds_before_sleep = 4;

// While only a thread outside the runtime could wake a fiber, how often to look if one still exists.
constexpr auto deadlock_period = 1s;

}  // namespace

Result<> Monitor::start() {
  POLDER_TRY_ASSIGN(thread_, platform::Thread::start([this] { run(); }));
  return {};
}

void Monitor::join() {
  parker_.unpark();
  if (thread_) thread_->join();
}

void Monitor::run() {
  scheduler_.claim_this_thread();
  std::vector<Sighting> sightings(scheduler_.processors().size());
  unsigned idle_rounds = 0;
  while (!scheduler_.has_finished()) {
    parker_.park_until(platform::now() + round_period);
    if (all_workers_sleep()) {
      if (++idle_rounds >= idle_rounds_before_sleep) {
        sleep_while_idle();
        idle_rounds = 0;
      }
      continue;
    }
    idle_rounds = 0;

    const Time now = platform::now();
    if (!scheduler_.options().one_thread) {
      // Only for what is a whole round late, since workers do this at less cost.
      WakeList woken;
      if (scheduler_.try_take_overdue_poller(now - round_period)) {
        scheduler_.poll(Duration(), woken);
        scheduler_.idle().leave_poller();
      }
      scheduler_.fire_all_timers(now - round_period, woken);
    }
    scheduler_.pass_on_duties();
    for (std::size_t index = 0; index < sightings.size(); ++index) {
      check(scheduler_.processors()[index], sightings[index], now);
    }
  }
}

void Monitor::check(Processor& processor, Sighting& last, Time now) {
  {
    const std::lock_guard guard(processor.lock_);  // Keeps the owner alive.
    const Worker* worker = processor.owner.load();
    const std::uint64_t turns = worker ? worker->turns() : 0;
    if (!worker || !worker->fiber() || worker != last.worker || turns != last.turns) {
      last = {.worker = worker, .turns = turns, .since = now};
      return;
    }
  }
  if (BlockingSite* site = processor.blocking_site.exchange(nullptr, std::memory_order_relaxed)) {
    site->probation.store(BlockingSite::probation_after_blocking, std::memory_order_relaxed);
  }
  if (Duration(now - last.since) < scheduler_.options().stall_limit) return;
  if (!std::exchange(last.reported, true)) report(processor, last, now);
  // A sleeping worker would have been woken to steal.
  if (!scheduler_.options().one_thread && processor.backlog() != Backlog::none && !scheduler_.idle().has_sleepers()) {
    replace_worker(processor, last);
  }
}

void Monitor::report(Processor& processor, const Sighting& stall, Time now) {
  stalls_.add();
  if (!scheduler_.options().on_stall) return;
  FiberInfo culprit;
  {
    const Scheduler::AllLocks locks(scheduler_);
    if (processor.owner.load() != stall.worker) return;
    const Fiber* fiber = stall.worker->fiber();
    if (!fiber || stall.worker->turns() != stall.turns) return;
    culprit = fiber->info(now);
  }
  culprit.elapsed = now - stall.since;
  scheduler_.options().on_stall(culprit);
}

void Monitor::replace_worker(Processor& processor, const Sighting& stall) {
  // The spare makes itself the owner, which tells the stalled worker to leave. So if no thread can be
  // had, nothing changes, and the next round tries again.
  if (!scheduler_.start_worker(processor)) return;
  for (unsigned round = 0; processor.owner.load() == stall.worker && !scheduler_.has_finished(); ++round) {
    platform::relax(round);
  }
  // The old worker may have finished its fiber and gone to sleep in the meantime.
  scheduler_.idle().wake_all();
}

bool Monitor::all_workers_sleep() const { return scheduler_.idle().count() >= scheduler_.processors().size(); }

void Monitor::sleep_while_idle() {
  // A worker leaves the sleepers before it reads `asleep_`, so one of the two sees the other.
  asleep_.store(true);
  while (asleep_.load() && all_workers_sleep() && !scheduler_.has_finished()) {
    const bool stuck = scheduler_.is_stuck();
    // In this order, a thread that retires in between can only make it look as if there were an outsider.
    const auto in_process = stuck ? platform::process_thread_count() : std::nullopt;
    if (in_process == scheduler_.counters().threads) scheduler_.check_for_deadlock();
    parker_.park_until(stuck ? platform::now() + deadlock_period : Time::max());
  }
  asleep_.store(false);
}

}  // namespace polder::detail
