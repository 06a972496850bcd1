#include <algorithm>
#include <polder/catching.hpp>
#include <polder/detail/blocking_site.hpp>

#include "runtime/scheduler/completion.hpp"
#include "runtime/scheduler/scheduler.hpp"
#include "runtime/scheduler/worker.hpp"

namespace polder::detail {

namespace {

// About what a trip to another thread and back costs.
constexpr std::chrono::microseconds quick_call(50);

// A call that took no longer than this was more likely pre-empted than blocked.
constexpr std::chrono::milliseconds mild_delay(1);

Result<> call_and_learn(BlockingSite* site, Callback call) {
  const Time start = platform::now();
  Result<> outcome = catching(call);
  if (!site) return outcome;
  const auto took = platform::now() - start;
  const unsigned probation = site->probation.load(std::memory_order_relaxed);
  if (took > quick_call) {
    site->probation.store(
        std::max(probation, took > mild_delay ? BlockingSite::probation_after_blocking : BlockingSite::short_probation),
        std::memory_order_relaxed);
  } else if (probation != 0) {
    site->probation.store(probation - 1, std::memory_order_relaxed);
  }
  return outcome;
}

}  // namespace

Result<> run_blocking(BlockingSite* site, Callback call) {
  Fiber* fiber = current_fiber();
  if (!fiber) return catching(call);
  if (const Status status = fiber->checkpoint(); !status) return fail(status.error());
  Scheduler& scheduler = fiber->scheduler();
  if (!platform::has_threads || scheduler.is_simulated()) return catching(call);

  // In place, only the monitor limits the harm of a wrong guess, and with one thread it may not step in.
  if (site && site->probation.load(std::memory_order_relaxed) == 0 && !scheduler.options().one_thread) {
    // If it never returns, the monitor must still keep the site's next calls from doing the same.
    std::atomic<BlockingSite*>& notice = fiber->worker->processor().blocking_site;
    notice.store(site, std::memory_order_relaxed);
    Result<> outcome = call_and_learn(site, call);
    notice.compare_exchange_strong(site, nullptr, std::memory_order_relaxed);
    return outcome;
  }

  Result<> outcome;
  Completion completion;
  ThreadPool::Job job{{}, [&] {
                        scheduler.claim_this_thread();
                        outcome = call_and_learn(site, call);
                        completion.finish();
                      }};
  POLDER_TRY(scheduler.blocking_threads().submit(job));
  if (!completion.wait({WaitKind::blocking_call})) {
    if (scheduler.blocking_threads().withdraw(job)) return fail(Errc::cancelled);
    static_cast<void>(completion.wait({.kind = WaitKind::blocking_call, .cancellable = false}));
  }
  return outcome;
}

}  // namespace polder::detail
