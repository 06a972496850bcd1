#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <polder/blocking.hpp>
#include <polder/detail/spin_lock.hpp>

#include "runtime/contract/poller.hpp"
#include "runtime/scheduler/processor_set.hpp"
#include "runtime/scheduler/run_queue.hpp"
#include "runtime/scheduler/timer_heap.hpp"
#include "runtime/timeline/event_ring.hpp"

namespace polder::detail {

/// A statistic that one thread at a time adds to, without the cost of an atomic addition. While a
/// stalled worker and its replacement overlap, it may miss a few.
class Counter {
 public:
  void add(std::uint64_t amount = 1) { value_.store(get() + amount, std::memory_order_relaxed); }
  [[nodiscard]] std::uint64_t get() const { return value_.load(std::memory_order_relaxed); }

 private:
  std::atomic<std::uint64_t> value_{0};
};

// One share of a runtime's fibers: a run queue, timers, a poller, and a registry of the fibers that were spawned here.
// One worker serves it, and any thread can reach all of it.
//
// The queue is a list under a spin lock, not Go's lock-free ring. Uncontended, it costs the same one
// atomic operation. It never overflows, so there is no global queue. The monitor and plain threads can
// push to it. And the lock orders a push against a worker's last look before it sleeps.
//
// A call that gives a `bool` gives whether it has made a new offer, for which the caller must call a searcher. See
// `IdleWorkers`.
class alignas(128) Processor {
 public:
  [[nodiscard]] bool push(Fiber& fiber, bool runs_next) {
    const std::lock_guard guard(lock_);
    if (runs_next) {
      queue_.push_next(fiber);
    } else {
      queue_.push(fiber);
    }
    return offer();
  }

  /// Registers a new fiber and queues it. It starts cancelled if the runtime is stopping.
  [[nodiscard]] bool adopt(Fiber& fiber, const Fiber* parent);

  /// The same for a pending one, which it does not queue. `end_pending` follows before that runs.
  void adopt_pending(Fiber& fiber, const Fiber& parent);
  void end_pending(Fiber& fiber, Stack stack);

  /// Makes an offer if more than `most_kept` are ready.
  [[nodiscard]] bool offer_backlog(std::size_t most_kept = 0) {
    const std::lock_guard guard(lock_);
    return queue_.size() > most_kept && offer();
  }

  /// These offer nothing. The worker calls `offer_backlog` from its loop, and the monitor does while that is held.
  void push_all(WaiterQueue fibers);
  void push_woken(WakeList& woken);
  void push_yielding(Fiber& yielding) {
    const std::lock_guard guard(lock_);
    queue_.push_yielding(yielding);
  }

  /// Queues `yielding` and gives the next fiber to run, which may be that one.
  Fiber* rotate(Fiber& yielding) {
    const std::lock_guard guard(lock_);
    queue_.push_yielding(yielding);
    return queue_.pop();
  }

  // As on `RunQueue`:

  Fiber* pop() {
    const std::lock_guard guard(lock_);
    return queue_.pop();
  }
  Fiber* pop_any(Random& random);
  void let_children_overtake(const Fiber& parent);
  void pace(Time now, bool turns_are_slow);
  WaiterQueue steal();

  /// Whether no fiber is ready here. If so, it ends the offer.
  [[nodiscard]] bool is_out_of_work();

  /// For the timeline, before a claimed fiber is queued. `source` counts if no fiber, timer or cancel has woken it.
  void record_wake(const Fiber& fiber, const Fiber* waker, TraceEvent::Waking source);

  void unregister(Fiber& fiber) {
    const std::lock_guard guard(lock_);
    registry_.remove(fiber);
    --fiber_count_;
  }

  /// Cancels the fibers registered here, now and from now on.
  void cancel_all();

  // The right to call `poll`, which one thread has at a time.
  bool try_take_poller() { return !is_polled_.exchange(true); }
  void leave_poller() { is_polled_.store(false, std::memory_order_release); }
  /// Gives how many fibers it has woken. With any `others`, it is `Poller::poll_beside`.
  std::size_t poll(Duration timeout, WakeList& woken, std::span<Poller* const> others = {});

  /// For another thread, while the worker is busy: fires the timers due by then, and polls unless somebody does.
  void stand_in(Time due_by, WakeList& woken);

  [[nodiscard]] std::size_t index() const { return index_; }
  [[nodiscard]] Poller& poller() const { return *poller_; }

  TimerHeap timers;
  EventRing events;

  /// The worker that serves it, or null while there is none. Written under the lock.
  std::atomic<Worker*> owner{nullptr};
  Counter owners_ever;

  /// Makes a call that is expected to be quick. If it never returns, the monitor can still keep the site's next calls
  /// from doing the same.
  void call_in_place(BlockingSite& site, Callback call) {
    BlockingSite* notice = &site;
    blocking_site.store(notice, std::memory_order_relaxed);
    call();
    blocking_site.compare_exchange_strong(notice, nullptr, std::memory_order_relaxed);
  }

  /// The site of the call that is running in place here, if any.
  std::atomic<BlockingSite*> blocking_site{nullptr};

  Counter switches;
  Counter io_parks;
  Counter steals;

 private:
  friend class Scheduler;  // For setting up, and for views across all processors.
  friend class Monitor;

  bool offer() {
    if (!platform::has_threads || is_offered_) [[likely]] {
      return false;
    }
    is_offered_ = true;
    offers_->add(index_);
    return true;
  }
  bool end_offer_if_empty();
  void enrol(Fiber& fiber, const Fiber* parent);

  SpinLock lock_;  // Guards these.
  bool is_offered_ = false;
  bool cancels_new_fibers_ = false;
  RunQueue queue_;
  List<Fiber, InRegistry> registry_;
  std::size_t fiber_count_ = 0;
  std::size_t pending_count_ = 0;  // Among those.
  std::uint64_t spawned_ = 0;

  std::atomic<bool> is_polled_{false};
  Counter polls_;
  Counter polled_events_;

  // Fixed before the run.
  std::size_t index_ = 0;
  std::size_t processor_count_ = 1;
  Poller* poller_ = nullptr;
  ProcessorSet* offers_ = nullptr;
};

}  // namespace polder::detail
