#include "runtime/scheduler/monitor.hpp"

#include <algorithm>
#include <mutex>
#include <polder/allocating.hpp>
#include <polder/catching.hpp>
#include <polder/heap.hpp>
#include <utility>

#include "runtime/base/fatal.hpp"
#include "runtime/scheduler/scheduler.hpp"
#include "runtime/scheduler/worker.hpp"

namespace polder::detail {

namespace {

using namespace std::chrono_literals;

// A stall is noticed within two of these after `stall_limit`.
constexpr auto round_period = 3500us;

// The pause during early handoffs.
constexpr auto short_period = 250us;

// In an early handoff, a held worker counts as stalled. Early handoffs end after a whole ordinary round without one.
constexpr std::size_t fewest_held_for_early_handoff = 4;

// A stack is freed once nobody has needed it for one or two of these.
constexpr auto scavenge_period = 400ms;

// Waking the monitor costs a worker a system call, so it rides out short lulls.
constexpr unsigned idle_rounds_before_sleep = 4;

// While only a thread outside the runtime could wake a fiber, how often to look if one still exists.
constexpr auto deadlock_period = 1s;

}  // namespace

Result<> Monitor::start() {
  POLDER_TRY_ASSIGN(thread_, allocating([this] {
                      samples_.resize(scheduler_.processors().size());
                      return platform::Thread::start([this] { run(); });
                    }));
  return {};
}

void Monitor::join() {
  parker_.unpark();
  if (thread_) thread_->join();
}

void Monitor::run() {
  scheduler_.claim_this_thread();
  next_scavenge_ = platform::now() + scavenge_period;
  unsigned idle_rounds = 0;
  while (!scheduler_.has_finished()) {
    parker_.park_until(platform::now() + (early_handoffs_ != 0 ? short_period : round_period));
    const Time now = platform::now();
    if (now - last_handoff_ > round_period) early_handoffs_ = 0;
    scavenge(now);
    scheduler_.timeline().refresh_file(now);
    if (all_workers_sleep()) {
      if (++idle_rounds >= idle_rounds_before_sleep) {
        sleep_while_idle();
        idle_rounds = 0;
      }
      continue;
    }
    idle_rounds = 0;
    look_at_all(now);
  }
}

void Monitor::look_at_all(Time now) {
  const std::span<Processor> processors = scheduler_.processors();
  for (Processor& processor : processors) look_at(processor, samples_[processor.index()], now);

  for (Processor& processor : processors) {
    Sample& last = samples_[processor.index()];
    if (!last.is_held) continue;
    Processor* helper = find_helper();
    const bool has_woken = !scheduler_.options().one_thread && stand_in(processor, helper ? *helper : processor, now);
    check_for_stall(processor, last, has_woken, now);
  }
}

void Monitor::look_at(Processor& processor, Sample& last, Time now) {
  const std::lock_guard guard(processor.lock_);  // Keeps the owner alive.
  Worker* worker = processor.owner.load();
  if (worker) worker->ask_for_tick();
  const std::uint64_t turns = worker ? worker->turns() : 0;
  const bool is_running = worker && worker->fiber();
  last.is_held = is_running && worker == last.worker && turns == last.turns;
  if (!last.is_held) last = {.worker = worker, .turns = turns, .since = now};
  last.is_dedicated = is_running && worker->is_dedicated();
}

// A processor whose worker sleeps, or else any that is not held.
Processor* Monitor::find_helper() {
  const std::span<Processor> processors = scheduler_.processors();
  if (const auto sleeper = scheduler_.idle().sleepers().find()) return &processors[*sleeper];
  for (std::size_t tried = 0; tried < processors.size(); ++tried) {
    next_helper_ = (next_helper_ + 1) % processors.size();
    if (!samples_[next_helper_].is_held) return &processors[next_helper_];
  }
  return nullptr;
}

// Gives whether it has woken any fiber.
bool Monitor::stand_in(Processor& held, Processor& helper, Time now) {
  WakeList woken;
  held.stand_in(now, woken);
  if (held.offer_backlog()) scheduler_.idle().call_searcher();
  if (woken.size() == 0) return false;
  helper.push_woken(woken);
  scheduler_.announce_work(helper, helper.offer_backlog());
  return true;
}

void Monitor::check_for_stall(Processor& processor, Sample& last, bool has_kept_others_waiting, Time now) {
  const bool is_full_stall = Duration(now - last.since) >= scheduler_.options().stall_limit;
  const bool is_stall = is_full_stall || early_handoffs_ != 0 || last.is_dedicated;
  if (!is_stall && now - last.since < round_period) return;
  if (BlockingSite* site = processor.blocking_site.exchange(nullptr, std::memory_order_relaxed)) {
    site->probation.store(BlockingSite::probation_after_blocking, std::memory_order_relaxed);
  }
  if (is_full_stall && !std::exchange(last.reported, true)) {
    scheduler_.idle().lenders.remove(processor.index());  // It may never come back, and the lookout would never rest.
    if (!last.is_dedicated) report(processor, last, now);
  }
  if (!is_stall || scheduler_.options().one_thread) return;
  // A sleeping worker steals what is queued.
  if (!has_kept_others_waiting && (processor.is_out_of_work() || scheduler_.idle().sleepers().find())) return;
  if (!scheduler_.hand_over(processor) || last.is_dedicated) return;
  const std::size_t held = scheduler_.replaced_workers();
  early_handoffs_ = !is_full_stall ? early_handoffs_ - 1 : held >= fewest_held_for_early_handoff ? held : 0;
  last_handoff_ = platform::now();
}

void Monitor::report(Processor& processor, const Sample& stall, Time now) {
  stalls_.add();
  if (!scheduler_.options().on_stall && !processor.events.is_on()) return;
  FiberSnapshot stalled;
  {
    const Scheduler::AllLocks locks(scheduler_);
    if (processor.owner.load() != stall.worker) return;
    const Fiber* fiber = stall.worker->fiber();
    if (!fiber || stall.worker->turns() != stall.turns) return;
    stalled = fiber->snapshot(now);
  }
  stalled.nameless.elapsed = now - stall.since;
  if (processor.events.is_on()) {
    processor.events.record({.kind = TraceEvent::Kind::stalls,
                             .fiber = stalled.nameless.id,
                             .other = static_cast<std::uint64_t>((now - stall.since).count())});
  }
  if (!scheduler_.options().on_stall) return;
  const Result<> told = catching([&] { scheduler_.options().on_stall(stalled.to_info()); });
  if (!told) print_diagnostic(told.error().during("on_stall"));
}

// Gives whether there may be more to free at `next_scavenge_`.
bool Monitor::scavenge(Time now) {
  if (now < next_scavenge_) return true;
  next_scavenge_ = now + scavenge_period;
  const FreedStacks freed = free_idle_stacks();
  // Stacks that nobody needs show that a burst is ending. What its fibers allocated goes once they have all gone.
  heap_needs_trim_ = freed.count != 0 || (heap_needs_trim_ && !trim_heap());
  return freed.has_more || heap_needs_trim_;
}

bool Monitor::all_workers_sleep() const {
  return scheduler_.idle().sleepers().size() >= scheduler_.processors().size();
}

void Monitor::sleep_while_idle() {
  // A worker leaves the sleepers before it reads `asleep_`, so one of the two sees the other.
  asleep_.store(true);
  while (asleep_.load() && all_workers_sleep() && !scheduler_.has_finished()) {
    const bool stuck = scheduler_.is_stuck();
    // In this order, a thread that retires in between can only make it look as if there were an outsider.
    const auto in_process = stuck ? platform::process_thread_count() : std::nullopt;
    if (in_process == scheduler_.counters().threads) scheduler_.check_for_deadlock();
    const Time now = platform::now();
    const bool has_more_to_free = scavenge(now);
    parker_.park_until(
        std::min({stuck ? now + deadlock_period : Time::max(), has_more_to_free ? next_scavenge_ : Time::max(),
                  scheduler_.timeline().refresh_file(now)}));
  }
  asleep_.store(false);
}

}  // namespace polder::detail
