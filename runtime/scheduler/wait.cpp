#include "runtime/scheduler/wait.hpp"

#include <algorithm>
#include <mutex>

#include "runtime/base/compiler.hpp"
#include "runtime/scheduler/scheduler.hpp"
#include "runtime/scheduler/thread_scope.hpp"
#include "runtime/scheduler/watcher.hpp"
#include "runtime/scheduler/worker_switch.hpp"

namespace polder::detail {

std::unexpected<Error> fail_during(std::string_view operation, Errc code) {
  return fail(Error(code).during(operation));
}

namespace {

// The two halves of a fiber's wait. `wait_in` is the hot path, so it gets a copy of each.

inline Status arm_fiber(Fiber& fiber, const WaitOptions& options) {
  fiber.describe_wait(options, fiber.worker->recent_time());
  if (options.kind >= WaitKind::read) fiber.worker->processor().io_parks.add();
  return fiber.arm(options.cancellable ? fiber.heeded : 0) ? Status() : Errc::cancelled;
}

[[gnu::always_inline]] inline Status park_fiber(Fiber& fiber, const WaitOptions& options) {
  const Deadline scope = options.cancellable ? fiber.scope_deadline : Deadline::never();
  const Deadline until = std::min(scope, options.deadline);
  if (until != Deadline::never()) fiber.worker->start_timer(fiber.timer, until.time());
  if (fiber.watcher) fiber.watcher->start();
  fiber.worker->park();
  if (until != Deadline::never()) TimerHeap::stop(fiber.timer);

  if (fiber.cause() == WakeCause::event) return {};
  return fiber.cause() == WakeCause::timer && options.deadline < scope ? Errc::timed_out : Errc::cancelled;
}

// Out of line, so that no fiber's stack holds a thread's parker.
POLDER_NOINLINE Status wait_as_thread(WaitList& list, WaitNode& node, WaitLock& lock, const WaitOptions& options) {
  Wait wait(options);
  const Status armed = wait.arm();
  if (armed) wait.enlist(list, node, lock);
  lock.unlock();
  return armed ? wait.park() : armed;
}

}  // namespace

Status Wait::arm() {
  if (Fiber* fiber = current_fiber()) [[likely]] {
    waiter_ = fiber;
    return arm_fiber(*fiber, options_);
  }
  return arm_thread();
}

Status Wait::arm_thread() {
  if (!platform::has_threads) return Errc::not_in_fiber;
  waiter_ = &thread_.emplace();
  waiter_->arm(0);
  return {};
}

Status Wait::park() { return thread_ ? park_thread() : park_fiber(*static_cast<Fiber*>(waiter_), options_); }

Status Wait::park_thread() {
  const Deadline scope = options_.cancellable ? thread_scope_deadline : Deadline::never();
  if (thread_->parker.park_until(std::min(scope, options_.deadline).time())) return {};
  if (thread_->claim(WakeCause::timer)) return options_.deadline < scope ? Errc::timed_out : Errc::cancelled;
  thread_->parker.park_until(Time::max());  // A waker won at the last moment, and is on its way.
  return {};
}

Status wait_in(WaitList& list, WaitNode& node, WaitLock& lock, const WaitOptions& options) {
  Status status;
  if (Fiber* fiber = current_fiber()) [[likely]] {
    status = arm_fiber(*fiber, options);
    if (status) {
      node.waiter = fiber;
      node.lock = &lock;
      add_to(list, node);
    }
    lock.unlock();
    if (status) status = park_fiber(*fiber, options);
  } else {
    status = wait_as_thread(list, node, lock, options);
  }
  if (node.lock && (!status || node.returns) && !leave(list, node) && status) return Errc::closed;
  return node.refused ? Errc::closed : status;
}

bool leave(WaitList& list, WaitNode& node) {
  WakeList woken;
  const std::lock_guard guard(*node.lock);
  if (list.contains(node)) {
    list.remove(node);
  } else {
    end_hold(*node.lock, woken);
  }
  return !node.lock->is_dying;
}

Status give_way_in(Fiber& fiber, WaitLock& lock) {
  const LockHold hold(lock);
  const Status status = fiber.checkpoint();
  const std::lock_guard guard(lock);
  return lock.is_dying ? Errc::closed : status;
}

void end_hold(WaitLock& lock, WakeList& woken) {
  if (--lock.holders == 0) claim_all(lock.destroyer, woken);
}

void evict(WaitList& list, WaitLock& lock) {
  {
    WakeList woken;
    const std::lock_guard guard(lock);
    lock.is_dying = true;
    refuse_all(list, woken);
    if (lock.holders == 0) return;
  }
  lock.drain();
}

void WaitLock::drain() {
  lock();
  if (holders == 0) {
    unlock();
    return;
  }
  WaitNode node;
  static_cast<void>(wait_in(destroyer, node, *this, {.kind = WaitKind::join, .cancellable = false}));
}

LockHold::LockHold(WaitLock& lock) : lock_(lock) {
  const std::lock_guard guard(lock_);
  ++lock_.holders;
}

LockHold::~LockHold() {
  WakeList woken;
  const std::lock_guard guard(lock_);
  end_hold(lock_, woken);
}

void EventCore::set_locked(WakeList& woken) {
  is_set = true;
  ++times_set;
  while (WaitNode* node = claim_first(waiters, woken)) node->served = true;
}

Status EventCore::wait_locked(const WaitOptions& options) {
  WaitNode node;
  if (!is_set) return wait_in(waiters, node, lock, options);
  lock.unlock();
  return {};
}

void EventCore::set() {
  WakeList woken;
  const std::lock_guard guard(lock);
  set_locked(woken);
}

Status EventCore::wait(const WaitOptions& options) {
  lock.lock();
  return wait_locked(options);
}

void WakeList::resume_all() {
  Worker* worker = platform::current_worker();
  // A lone waiter usually goes on with what its waker has just made, so it runs next.
  const bool runs_next = size_ == 1;
  while (Waiter* waiter = waiters_.pop_front()) {
    if (!waiter->is_fiber()) {
      static_cast<ThreadWaiter*>(waiter)->parker.unpark();
      continue;
    }
    Fiber& fiber = *static_cast<Fiber*>(waiter);
    if (worker && &worker->scheduler() == &fiber.scheduler()) {
      worker->make_ready(fiber, runs_next);
    } else {
      fiber.scheduler().make_ready_from_outside(fiber);
    }
  }
}

}  // namespace polder::detail
