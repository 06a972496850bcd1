#include <algorithm>
#include <functional>
#include <polder/catching.hpp>
#include <polder/detail/blocking_site.hpp>
#include <polder/fiber.hpp>

#include "runtime/scheduler/scheduler.hpp"
#include "runtime/scheduler/thread_scope.hpp"
#include "runtime/scheduler/worker.hpp"

namespace polder::detail {

namespace {

// About what a trip to another thread and back costs.
constexpr std::chrono::microseconds quick_call(50);

// A call that took no longer than this was more likely pre-empted than blocked.
constexpr std::chrono::milliseconds mild_delay(1);

// 8 MiB natively, as a thread has, and 2 MiB on wasm.
constexpr std::size_t large_stack_size = 32 * platform::default_stack_size;

Result<> call_and_learn(BlockingSite* site, Callback call, const Fiber& caller, Deadline deadline) {
  // Nothing on this thread can pass the deadline on, so it needs no owner.
  const std::atomic<Time> time = deadline.time();
  Inheritance inheritance{caller.inheritance.bindings, {std::shared_ptr<void>(), &time}};
  Inheritance* const outer = std::exchange(thread_inheritance, &inheritance);
  const Time start = platform::now();
  Result<> outcome = catching(call);
  thread_inheritance = outer;
  if (site) site->learn(platform::now() - start);
  return outcome;
}

// Where there are no threads, a fiber stands in for one.
Result<> call_on_a_large_stack(Scheduler& scheduler, Callback call) {
  Semaphore& stacks = scheduler.large_stacks();
  if (!stacks.try_acquire() && !stacks.acquire()) return fail(Errc::cancelled);
  Result<> spawned;
  // The fiber inherits the deadline, which a shield would hide.
  const auto uncancellable = [call] {
    current_fiber()->heeded = 0;
    call();
  };
  {
    Group group;
    spawned = group.spawn(uncancellable, {.name = "blocking call", .stack_size = large_stack_size});
  }
  stacks.release();
  return spawned;
}

}  // namespace

void BlockingSite::learn(std::chrono::nanoseconds call_took) {
  const unsigned left = probation.load(std::memory_order_relaxed);
  if (call_took > quick_call) {
    probation.store(std::max(left, call_took > mild_delay ? probation_after_blocking : short_probation),
                    std::memory_order_relaxed);
  } else if (left != 0) {
    probation.store(left - 1, std::memory_order_relaxed);
  }
}

Result<> run_blocking(BlockingSite* site, Callback call) {
  Fiber* fiber = current_fiber();
  if (!fiber) return catching(call);
  if (const Status status = fiber->checkpoint(); !status) return fail(status.error());
  Scheduler& scheduler = fiber->scheduler();
  const bool has_threads = scheduler.has_threads();
  if (!has_threads && (!site || site->is_shallow)) return catching(call);

  Result<> outcome;
  int calls_errno = errno;
  const Deadline deadline = current_deadline();
  const auto make_call = [&] {
    errno = calls_errno;
    outcome = has_threads ? call_and_learn(site, call, *fiber, deadline) : catching(call);
    calls_errno = errno;
  };

  if (!has_threads) {
    POLDER_TRY(call_on_a_large_stack(scheduler, make_call));
    errno = calls_errno;
    return outcome;
  }

  // In place, only the monitor limits the harm of a wrong guess, and with one thread it may not step in.
  // Nor can it move a fiber that is pinned here, for which the call might wait.
  if (site && site->is_quick() && !scheduler.options().one_thread && !fiber->worker->has_pinned_besides(*fiber)) {
    const auto as_thread = [&] { fiber->worker->call_as_thread(make_call); };
    fiber->worker->processor().call_in_place(*site, as_thread);
    errno = calls_errno;
    return outcome;
  }

  EventCore done;
  const auto on_pool_thread = [&] {
    scheduler.claim_this_thread();
    make_call();
    done.set();
  };
  ThreadPool::Job job{{}, std::ref(on_pool_thread)};  // By reference, it allocates nothing.
  POLDER_TRY(scheduler.blocking_threads().submit(job));
  if (!done.wait({WaitKind::blocking_call})) {
    if (scheduler.blocking_threads().withdraw(job)) return fail(Errc::cancelled);
    static_cast<void>(done.wait({.kind = WaitKind::blocking_call, .cancellable = false}));
  }
  errno = calls_errno;
  return outcome;
}

}  // namespace polder::detail
