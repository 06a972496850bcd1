#pragma once

#include <atomic>
#include <cstdint>

#include "runtime/base/random.hpp"
#include "runtime/contract/platform.hpp"
#include "runtime/scheduler/fiber.hpp"
#include "runtime/scheduler/idle_state.hpp"
#include "runtime/scheduler/idle_workers.hpp"
#include "runtime/scheduler/mailbox.hpp"
#include "runtime/scheduler/processor.hpp"
#include "runtime/scheduler/stack_pool.hpp"
#include "runtime/scheduler/thread_scope.hpp"

namespace polder::detail {

// A thread that runs one processor's fibers.
//
// A fiber that parks switches straight to the next ready one. The worker's own loop, on the thread's
// stack, gets control only when there is none, and for a regular tick that fires timers and polls.
class Worker {
 public:
  Worker(Scheduler& scheduler, Processor& processor);

  /// Runs fibers until the runtime has finished, or the monitor has given the processor to a spare and no fiber is
  /// pinned here. With an `only_fiber`, which is about to park, it runs only that one and takes no processor.
  void run(Fiber* only_fiber = nullptr);

  [[nodiscard]] Scheduler& scheduler() const { return scheduler_; }
  [[nodiscard]] Processor& processor() const { return processor_; }
  [[nodiscard]] StackCache& stacks() { return stacks_; }

  /// The running fiber. Another thread may use it while it holds every processor's lock.
  [[nodiscard]] Fiber* fiber() const { return fiber_.load(std::memory_order_acquire); }
  /// The fiber that a switch in progress is leaving.
  [[nodiscard]] Fiber* previous_fiber() const { return previous_; }
  /// Changes whenever a fiber is given the thread. Any thread may read it.
  [[nodiscard]] std::uint64_t turns() const { return turns_.get(); }

  [[nodiscard]] bool was_replaced() const { return processor_.owner.load(std::memory_order_relaxed) != this; }
  /// See `own_thread.hpp`. Any thread may read it.
  [[nodiscard]] bool is_dedicated() const { return is_dedicated_.load(std::memory_order_relaxed); }

  /// The time of the last tick or poll.
  [[nodiscard]] Time recent_time() const { return now_; }
  std::uint64_t random() { return random_.next(); }

  void make_ready(Fiber& woken, bool runs_next) {
    if (processor_.events.is_on()) [[unlikely]] {
      processor_.record_wake(woken, fiber(), TraceEvent::Waking::poller);
    }
    if (processor_.push(woken, runs_next)) idle_.call_searcher();
  }

  /// For the timeline, if it is on.
  void record(TraceEvent event, std::string_view name = {});

  void start_timer(Timer& timer, Time due) {
    // If it is the earliest, a successor that sleeps must hear of it.
    if (processor_.timers.start(timer, due) && platform::has_threads && was_replaced()) idle_.wake(processor_.index());
  }

  /// For the monitor, since counting turns cannot tell that they have become slow. The request may be lost.
  void ask_for_tick() { turns_until_tick_.store(0, std::memory_order_relaxed); }

  // For the running fiber:

  void pin(Fiber& fiber) {
    fiber.pinned_to = this;
    ++pinned_;
  }
  void unpin(Fiber& fiber) {
    fiber.pinned_to = nullptr;
    --pinned_;
  }

  [[nodiscard]] bool has_pinned_besides(const Fiber& fiber) const { return pinned_ > (fiber.pinned_to ? 1U : 0U); }

  /// A tick is then due, so the fiber's first park goes to the loop, which steps down.
  void set_dedicated(bool is_now) {
    is_dedicated_.store(is_now, std::memory_order_relaxed);
    ask_for_tick();
  }

  /// Leaves its processor, if it has one, to a spare.
  Result<> step_down();

  /// Makes the call on the thread's own stack, where it sees a plain thread. It must not throw.
  void call_as_thread(Callback call);

  // In `worker_switch.hpp`, for the running fiber. When these return, it may be on another worker.

  /// Leaves the thread until the fiber, which is armed, has been claimed and resumed.
  inline void park();
  /// Goes to the back of the queue. `with_tick` has timers and the poller looked at first.
  inline void yield(bool with_tick);
  /// Unregisters the fiber, and gives the context to leave it for.
  inline platform::Context& end_fiber();

  /// The first thing that any context does when it gets the thread.
  inline void finish_switch();

 private:
  // A tick reads the clock, so it is paced by counting turns. The count adapts to come about this often,
  // whether turns take nanoseconds or milliseconds.
  static constexpr std::chrono::microseconds tick_period{100};

  // A worker that has been replaced must get back to its loop too, since the monitor no longer watches it.
  bool tick_is_due() {
    const int turns_left = turns_until_tick_.load(std::memory_order_relaxed) - 1;
    turns_until_tick_.store(turns_left, std::memory_order_relaxed);
    return turns_left <= 0 || (platform::has_threads && (was_replaced() || has_mail()));
  }
  [[nodiscard]] bool has_mail() const { return pinned_ != 0 && mailbox_.has_mail(); }
  [[nodiscard]] bool may_run(const Fiber& fiber) const { return !fiber.pinned_to || fiber.pinned_to == this; }
  void run_thread_calls();
  inline void switch_from(Fiber& self, Fiber* next);
  inline platform::Context& hand_thread_to(Fiber* next);
  inline void begin_turn(Fiber& fiber);
  inline void note_turn(TraceEvent::Kind kind, const Fiber& fiber);
  void record_turn(TraceEvent::Kind kind, const Fiber& fiber);

  Fiber* find_fiber();
  void tick();
  Time refresh_trace_file();
  void poll(Duration timeout, WakeList& woken, std::span<Poller* const> others = {});
  void poll_unless_taken(WakeList& woken);

  // In `worker_idle.cpp`.
  void find_work(bool has_just_polled);
  bool steal();
  void sleep();
  std::optional<Time> time_to_wake(Time timers);
  bool stand_in_for_a_lender();
  void poll_as_lookout(Time until, WakeList& woken);
  void read_clock();

  // There too, for a worker that goes back to its fibers, or leaves.
  void share_work();
  void stop_lending();

  [[nodiscard]] bool must_leave() const;

  Scheduler& scheduler_;
  Processor& processor_;
  IdleWorkers& idle_;
  std::uint16_t number_;  // In the timeline.

  std::atomic<Fiber*> fiber_{nullptr};
  Fiber* previous_ = nullptr;
  bool previous_has_ended_ = false;
  Fiber* picked_ = nullptr;  // Taken from the queue while it was still on another thread.
  Counter turns_;
  int* errno_ = &errno;  // The thread's.
  const Callback* thread_call_ = nullptr;
  std::size_t pinned_ = 0;
  std::atomic<bool> is_dedicated_ = false;
  bool mail_goes_next_ = false;

  std::atomic<int> turns_until_tick_{1};
  int turns_per_tick_ = 1;
  Time now_;
  Time last_poll_;
  StealState stealing_;
  BurstState burst_;
  bool lends_ = false;
  Random random_;

  platform::Context context_;
  Mailbox mailbox_;
  StackCache stacks_;
};

/// The calling fiber, or null.
inline Fiber* current_fiber() {
  const Worker* worker = platform::current_worker();
  return worker ? worker->fiber() : nullptr;
}

Status give_way_in(Fiber& fiber, WaitLock& lock);

/// Begins an operation that might not park: spends some of the calling fiber's budget, and fails if it
/// is cancelled. A plain thread has no budget, and only a timeout cancels it.
inline Status checkpoint() {
  if (Fiber* fiber = current_fiber()) return fiber->checkpoint();
  return thread_scope_deadline.has_passed() ? Errc::cancelled : Status();
}

/// The same for a call on the lock's owner, which another fiber may destroy while this one gives way. It then fails
/// with `closed`.
inline Status checkpoint_in(WaitLock& lock) {
  Fiber* fiber = current_fiber();
  if (!fiber) return checkpoint();
  if (fiber->budget > 0) [[likely]] {
    return fiber->checkpoint();
  }
  return give_way_in(*fiber, lock);
}

}  // namespace polder::detail
