#include "runtime/scheduler/own_thread.hpp"

#include <polder/fiber.hpp>

#include "runtime/scheduler/watcher.hpp"
#include "runtime/scheduler/worker_switch.hpp"

namespace polder::detail {

namespace {

void run_dedicated(Fiber& fiber, BlockingSite& site, Callback call) {
  const PinScope pin;
  Worker& worker = *fiber.worker;
  worker.set_dedicated(true);
  const Time start = platform::now();
  if (worker.was_replaced()) {
    call();
  } else {
    worker.processor().call_in_place(site, call);
  }
  site.learn(platform::now() - start);
  worker.set_dedicated(false);
}

}  // namespace

// Afterwards the fiber stays where it is until it next waits, so a run of calls needs no further hand-over.
Result<> run_on_own_thread(Fiber& fiber, BlockingSite& site, Callback call) {
  Worker& home = *fiber.worker;
  Worker* const pinned_to = fiber.pinned_to;
  const bool has_one_thread = fiber.scheduler().options().one_thread;
  const bool is_quick = site.is_quick();
  if (!has_one_thread && !home.has_pinned_besides(fiber) && (is_quick || pinned_to || home.was_replaced())) {
    if (!is_quick) POLDER_TRY(home.step_down());
    run_dedicated(fiber, site, call);
    return {};
  }

  fiber.pinned_to = nullptr;  // Its worker still counts it, and so stays.
  Result<> started = fiber.scheduler().start_dedicated_worker(fiber);
  if (started) {
    home.park();
    run_dedicated(fiber, site, call);
  }
  fiber.pinned_to = pinned_to;
  if (started && (pinned_to || has_one_thread) && !fiber.scheduler().is_inherited()) fiber.worker->yield(false);
  return started;
}

bool begin_kernel_wait(Fiber& fiber, WaitKind kind, const Callback& interrupt) {
  if (fiber.is_cancelled()) return false;
  if (fiber.watcher) fiber.watcher->start();
  fiber.describe_wait({.kind = kind}, fiber.scheduler().now());
  fiber.interrupt = &interrupt;
  if (!fiber.arm(fiber.heeded)) {
    fiber.interrupt = nullptr;
    return false;
  }
  if (fiber.scope_deadline != Deadline::never()) fiber.worker->start_timer(fiber.timer, fiber.scope_deadline.time());
  return true;
}

bool end_kernel_wait(Fiber& fiber) {
  const bool was_claimed = !fiber.claim(WakeCause::event);
  if (was_claimed) fiber.worker->park();
  fiber.interrupt = nullptr;
  if (fiber.timer.heap) TimerHeap::stop(fiber.timer);
  return was_claimed;
}

}  // namespace polder::detail
