#include "runtime/scheduler/wait.hpp"

#include <algorithm>
#include <mutex>

#include "runtime/scheduler/scheduler.hpp"
#include "runtime/scheduler/worker.hpp"

namespace polder::detail {

std::unexpected<Error> fail_during(std::string_view operation, Errc code) {
  return fail(Error(code).during(operation));
}

Status Wait::arm() {
  if (Fiber* fiber = current_fiber()) [[likely]] {
    waiter_ = fiber;
    fiber->describe_wait(options_);
    return fiber->arm(options_.cancellable && !fiber->shielded) ? Status() : Errc::cancelled;
  }
  if (!platform::has_threads) return Errc::not_in_fiber;
  thread_ = std::make_unique<ThreadWaiter>();
  thread_->arm(false);
  waiter_ = thread_.get();
  return {};
}

Status Wait::park() {
  if (thread_) [[unlikely]] {
    return park_thread();
  }
  Fiber& fiber = *static_cast<Fiber*>(waiter_);
  const Deadline scope = options_.cancellable ? fiber.scope_deadline : Deadline::never();
  const Deadline until = std::min(scope, options_.deadline);
  if (until != Deadline::never()) fiber.worker->start_timer(fiber.timer, until.time());
  fiber.worker->park();
  if (until != Deadline::never()) TimerHeap::stop(fiber.timer);

  if (fiber.cause() == WakeCause::event) return {};
  const bool timed_out = fiber.cause() == WakeCause::timer && options_.deadline < scope;
  return timed_out ? Errc::timed_out : Errc::cancelled;
}

Status Wait::park_thread() {
  if (thread_->parker.park_until(options_.deadline.time())) return {};
  if (thread_->claim(WakeCause::timer)) return Errc::timed_out;
  thread_->parker.park_until(Time::max());  // A waker won at the last moment, and is on its way.
  return {};
}

Status wait_in(WaitList& list, WaitNode& node, SpinLock& lock, const WaitOptions& options) {
  Wait wait(options);
  const Status armed = wait.arm();
  if (armed) {
    node.waiter = wait.waiter();
    list.push_back(node);
  }
  lock.unlock();
  if (!armed) return armed;

  const Status status = wait.park();
  if (!status) {
    const std::lock_guard guard(lock);
    if (list.contains(node)) list.remove(node);
  }
  return status;
}

Status checkpoint() {
  Fiber* fiber = current_fiber();
  return fiber ? fiber->checkpoint() : Status();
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
