#include "posix/wasm/threads/wait_queue.hpp"

#include <wasi/api.h>

#include <polder/fiber.hpp>

#include "posix/libc.hpp"
#include "posix/wasm/threads/thread.hpp"
#include "runtime/base/fatal.hpp"

namespace polder::detail::posix {

namespace {

constinit WaitLock lock;  // With one thread, it serves every queue.

// The destructors of statics have run, so no thread may go on while the last bytes leave.
void stay_if_exiting() {
  while (is_exiting && own_thread()) static_cast<void>(shielded([] { return polder::sleep(Deadline::never()); }));
}

Waking wait_without_fibers(Deadline until) {
  if (until == Deadline::never()) die("deadlock: outside a run, nothing could end this wait");
  while (!until.has_passed()) {  // A page has no way to block, and there this spins.
#ifdef __wasi__
    __wasi_subscription_t timer{.u = {.tag = __WASI_EVENTTYPE_CLOCK}};
    timer.u.u.clock = {
        .id = __WASI_CLOCKID_MONOTONIC,
        .timeout = static_cast<__wasi_timestamp_t>(Duration(until.time() - Clock::now()).value().count())};
    __wasi_event_t event{};
    __wasi_size_t count = 0;
    static_cast<void>(__wasi_poll_oneoff(&timer, &event, 1, &count));
#endif
  }
  return Waking::timed_out;
}

template <class Yield>
Waking stand_back(Yield maybe_yield) {
  Thread* const thread = own_thread();
  if (thread) thread->is_yielding = true;
  static_cast<void>(maybe_yield());
  if (!thread) return Waking::woken;
  thread->is_yielding = false;
  stay_if_exiting();
  return thread->has_signals() ? handle_signals() : Waking::woken;
}

}  // namespace

Waking WaitQueue::wait(const WaitOptions& options) {
  if (!current_fiber()) return wait_without_fibers(options.deadline);
  Thread* const thread = own_thread();
  if (thread && thread->has_signals()) return handle_signals();

  WaitNode node;
  if (thread) thread->waits = {this, &node};
  lock.lock();
  const Status status = wait_in(waiters_, node, lock, options);
  if (thread) thread->waits = {};
  stay_if_exiting();

  if (status) return Waking::woken;
  if (status.error() == Errc::cancelled) return Waking::cancelled;
  // Also after a timeout, or the signal would interrupt the next wait.
  const Waking handled = thread && thread->has_signals() ? handle_signals() : Waking::restartable;
  return status.error() == Errc::timed_out ? Waking::timed_out : handled;
}

Fiber* WaitQueue::wake_one() {
  if (waiters_.empty()) return nullptr;
  WakeList woken;
  const WaitNode* node = claim_first(waiters_, woken);
  if (!node) return nullptr;
  auto* const fiber = static_cast<Fiber*>(node->waiter);
  if (Worker* worker = platform::current_worker(); worker == fiber->worker) {
    woken.take().pop_front();
    worker->make_ready(*fiber, false);
  }
  return fiber;
}

void WaitQueue::wake_all() {
  if (waiters_.empty()) return;
  WakeList woken;
  claim_all(waiters_, woken);
}

void WaitQueue::interrupt(WaitNode& node) {
  if (!node.previous) return;  // It has been woken, and the queue may be gone.
  WakeList woken;
  waiters_.remove(node);
  node.refused = claim_unlisted(node, woken);
}

void give_way() {
  stand_back([] { return yield(); });
}

Waking spend_budget(int cost) {
  Fiber* const fiber = current_fiber();
  return fiber ? stand_back([&] { return fiber->checkpoint(cost); }) : Waking::woken;
}

Deadline deadline_at(clockid_t clock, const timespec* time) {
  if (!time || to_duration(*time) == Duration::forever()) return Deadline::never();
  timespec now{};
  clock_gettime(clock, &now);
  return to_duration(*time).value() - to_duration(now).value();
}

}  // namespace polder::detail::posix
