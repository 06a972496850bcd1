// A worker's own loop: it picks the next fiber, and looks at its timers and its poller.
#include <algorithm>
#include <utility>

#include "runtime/base/compiler.hpp"
#include "runtime/scheduler/worker_switch.hpp"

namespace polder::detail {

namespace {

using namespace std::chrono_literals;

constexpr auto slow_tick = 1ms;

}  // namespace

Worker::Worker(Scheduler& scheduler, Processor& processor)
    : scheduler_(scheduler),
      processor_(processor),
      idle_(scheduler.idle()),
      number_(scheduler.new_worker_number()),
      random_(scheduler.order().new_seed()),
      stacks_(scheduler.stack_size()) {}

void Worker::run(Fiber* only_fiber) {
  const platform::WorkerThreadScope scope;
  platform::set_current_worker(this);
  if (!only_fiber) scheduler_.attach(*this);
  picked_ = only_fiber;
  now_ = scheduler_.now();
  while (Fiber* next = find_fiber()) {
    if (platform::has_threads && next->interrupt) {
      (*std::exchange(next->interrupt, nullptr))();
      next->pinned_to->mailbox_.post(*next);
      continue;
    }
    for (unsigned round = 0; next->on_thread.load(std::memory_order_acquire); ++round) platform::relax(round);
    if (!may_run(*next)) {
      next->pinned_to->mailbox_.post(*next);
      continue;
    }
    if (next->is_pending() && !next->try_to_start(*this)) continue;
    begin_turn(*next);
    platform::switch_context(context_, next->context);
    if (platform::has_threads) run_thread_calls();
    finish_switch();
  }
  if (!only_fiber) scheduler_.detach(*this);
  scheduler_.wake_monitor();  // A replaced worker's last fiber may have been the only one that could wake the rest.
  platform::set_current_worker(nullptr);
}

void Worker::record(TraceEvent event, std::string_view name) {
  event.worker = number_;
  if (processor_.events.is_on()) processor_.events.record(event, name);
}

POLDER_NOINLINE void Worker::record_turn(TraceEvent::Kind kind, const Fiber& fiber) {
  record({.kind = kind, .detail = static_cast<std::uint8_t>(fiber.wait_kind()), .fiber = fiber.id},
         kind == TraceEvent::Kind::ends ? fiber.name() : "");
}

void Worker::call_as_thread(Callback call) {
  thread_call_ = &call;
  platform::switch_context(fiber()->context, context_);
}

// The fiber keeps its turn meanwhile, so the monitor sees a slow call as a stall.
void Worker::run_thread_calls() {
  while (const Callback* call = std::exchange(thread_call_, nullptr)) {
    platform::set_current_worker(nullptr);
    scheduler_.claim_this_thread();
    (*call)();
    Scheduler::disclaim_this_thread();
    if (!scheduler_.is_inherited()) platform::set_current_worker(this);
    platform::switch_context(context_, fiber()->context);
  }
}

Result<> Worker::step_down() {
  if (was_replaced()) return {};
  stop_lending();
  return scheduler_.replace(*this);
}

bool Worker::must_leave() const { return scheduler_.has_finished() || processor_.owner.load() != this; }

Fiber* Worker::find_fiber() {
  if (picked_) return std::exchange(picked_, nullptr);
  // With no thread to be had, it can only go on serving the other fibers.
  if (platform::has_threads && is_dedicated()) static_cast<void>(step_down());
  Waiter* found = nullptr;
  for (bool has_looked = false; !must_leave(); has_looked = true) {
    if (turns_until_tick_.load(std::memory_order_relaxed) <= 0) tick();
    mail_goes_next_ = !mail_goes_next_;
    found = mail_goes_next_ && has_mail() ? mailbox_.take(false) : processor_.pop_any(random_);
    if (found) break;
    if (!has_mail()) find_work(has_looked);
  }
  if (platform::has_threads) share_work();
  if (found || pinned_ == 0) return static_cast<Fiber*>(found);
  scheduler_.wake_monitor();  // As at the end of `run`.
  found = mailbox_.take(true);
  now_ = scheduler_.now();
  return static_cast<Fiber*>(found);
}

void Worker::tick() {
  const RunOrder& order = scheduler_.order();
  const Time last = now_;
  read_clock();
  if (now_ - last < tick_period / 2) {
    turns_per_tick_ = std::min(turns_per_tick_ * 2, order.most_turns_per_tick);
  } else if (now_ - last > tick_period * 2) {
    turns_per_tick_ = std::max(1, static_cast<int>(turns_per_tick_ * tick_period / (now_ - last)));
  }
  turns_until_tick_.store(turns_per_tick_, std::memory_order_relaxed);
  const bool was_slow = now_ - last > slow_tick;

  WakeList woken;
  processor_.timers.fire(now_, woken);
  if (now_ - last_poll_ >= order.poll_period) poll_unless_taken(woken);
  processor_.push_woken(woken);
  refresh_trace_file();
  processor_.pace(now_, was_slow);
}

// With threads, the monitor does it.
Time Worker::refresh_trace_file() {
  return platform::has_threads ? Time::max() : scheduler_.timeline().refresh_file(now_);
}

void Worker::poll_unless_taken(WakeList& woken) {
  if (!processor_.try_take_poller()) return;
  poll(Duration(), woken);
  processor_.leave_poller();
}

void Worker::poll(Duration timeout, WakeList& woken, std::span<Poller* const> others) {
  const Time start = processor_.events.is_on() ? scheduler_.now() : Time::max();
  WakeList of_any_run;  // Its destructor gives each fiber to its own run.
  const bool is_shared = !platform::has_threads && scheduler_.nesting != Scheduler::Nesting::none;
  const std::size_t count = processor_.poll(timeout, is_shared ? of_any_run : woken, others);
  last_poll_ = now_ = scheduler_.now();
  if (start != Time::max() && count != 0)
    record(
        {.kind = TraceEvent::Kind::polls, .fiber = count, .other = static_cast<std::uint64_t>((now_ - start).count())});
}

}  // namespace polder::detail
