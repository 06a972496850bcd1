// Calls that block a thread: `blocking`, and name lookups.
#include <algorithm>
#include <memory>
#include <mutex>
#include <polder/blocking.hpp>
#include <utility>

#include "runtime/scheduler/scheduler.hpp"
#include "runtime/scheduler/worker.hpp"

namespace polder::detail {

namespace {

// About what a trip to another thread and back costs.
constexpr std::chrono::microseconds quick_call(50);

// A call that took no longer than this was more likely pre-empted than blocked.
constexpr std::chrono::milliseconds mild_delay(1);
constexpr unsigned short_probation = 4;

// Lookups have their own threads, so that a dead name server cannot hold up files.
constexpr std::size_t most_lookup_threads = 64;

Result<> call_and_learn(BlockingSite* site, Callback call) {
  const Time start = platform::now();
  Result<> outcome = platform::call_catching(call);
  if (!site) return outcome;
  const auto took = platform::now() - start;
  const unsigned probation = site->probation.load(std::memory_order_relaxed);
  if (took > quick_call) {
    site->probation.store(
        std::max(probation, took > mild_delay ? BlockingSite::probation_after_blocking : short_probation),
        std::memory_order_relaxed);
  } else if (probation != 0) {
    site->probation.store(probation - 1, std::memory_order_relaxed);
  }
  return outcome;
}

/// Tells one fiber that a job on another thread has ended.
class Completion {
 public:
  void finish() {
    WakeList woken;
    const std::lock_guard guard(lock_);
    finished_ = true;
    claim_all(waiters_, woken);
  }

  Status wait(const WaitOptions& options) {
    lock_.lock();
    if (finished_) {
      lock_.unlock();
      return {};
    }
    WaitNode node;
    return wait_in(waiters_, node, lock_, options);
  }

 private:
  SpinLock lock_;
  bool finished_ = false;
  WaitList waiters_;
};

}  // namespace

Result<> run_blocking(BlockingSite* site, Callback call) {
  Fiber* fiber = current_fiber();
  if (!fiber) return platform::call_catching(call);
  if (const Status status = fiber->checkpoint(); !status) return fail(status.error());
  Scheduler& scheduler = fiber->scheduler();
  if (!platform::has_threads || scheduler.is_simulated()) return platform::call_catching(call);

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

Result<std::vector<Address>> run_blocking_lookup(std::function<Result<std::vector<Address>>()> lookup) {
  if (!platform::has_threads || current_fiber()->scheduler().is_simulated()) return lookup();

  // Shared by all runtimes and never joined: neither a run nor the process waits for an abandoned lookup.
  static auto& threads = *new ThreadPool(most_lookup_threads, true);

  struct Shared {
    Result<std::vector<Address>> addresses;
    Completion completion;
  };
  const auto shared = std::make_shared<Shared>();
  ThreadPool::Job job{{}, [shared, lookup = std::move(lookup)] {
                        const auto call = [&] { shared->addresses = lookup(); };
                        if (Result<> caught = platform::call_catching(call); !caught) {
                          shared->addresses = fail(std::move(caught).error());
                        }
                        shared->completion.finish();
                      }};
  POLDER_TRY(threads.submit(job));
  if (!shared->completion.wait({WaitKind::name_lookup})) {
    threads.withdraw(job);
    return fail(Errc::cancelled);
  }
  return std::move(shared->addresses);
}

}  // namespace polder::detail
