#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <polder/runtime.hpp>
#include <polder/sync.hpp>
#include <span>
#include <vector>

#include "runtime/contract/run_order.hpp"
#include "runtime/scheduler/idle_workers.hpp"
#include "runtime/scheduler/monitor.hpp"
#include "runtime/scheduler/processor.hpp"
#include "runtime/scheduler/thread_pool.hpp"
#include "runtime/scheduler/timeline.hpp"

namespace polder::detail {

// One run of a `Runtime`: its processors and its threads.
//
// A run ends in these steps:
//   1. `stop` cancels every registered fiber, and any that is spawned later.
//   2. The last fiber to end finds all registries empty, and marks the run as finished.
//   3. The workers leave, and `run` joins the runtime's threads.
//   4. The destructor waits for outsiders who are still returning from waking a fiber.
class Scheduler {
 public:
  /// Checks the options, and fills in their defaults.
  static Result<RuntimeOptions> settle(RuntimeOptions options, bool is_simulated);

  /// It only keeps `network` for the layers above, and with it the pollers and `determinism`.
  Scheduler(RuntimeOptions settled, std::shared_ptr<Network> network, const std::vector<Poller*>& pollers,
            const Determinism* determinism);
  Scheduler(const Scheduler&) = delete;
  Scheduler& operator=(const Scheduler&) = delete;
  ~Scheduler();

  /// Starts the other threads. On failure, `run` must still be called, and returns at once.
  Result<> start_threads();
  /// Serves the first processor, and returns when the run has ended.
  void run();
  void stop();
  /// Makes `run` return with its fibers left as they are, for a process that is ending.
  void abandon() { finished_.store(true); }
  [[nodiscard]] bool has_finished() const { return finished_.load(); }

  /// Its part in what `NestedPoller` describes. An outer run is `exiting` once no thread may go on.
  enum class Nesting : std::uint8_t { none, outer, exiting, inner };
  Nesting nesting = Nesting::none;

  [[nodiscard]] const RuntimeOptions& options() const { return options_; }
  [[nodiscard]] std::size_t stack_size() const { return options_.stack_size; }
  [[nodiscard]] Network& network() const { return *network_; }
  [[nodiscard]] std::span<Processor> processors() { return processors_; }
  [[nodiscard]] IdleWorkers& idle() { return idle_; }
  [[nodiscard]] Timeline& timeline() { return timeline_; }
  [[nodiscard]] ThreadPool& blocking_threads() { return blocking_threads_; }
  /// What bounds `blocking` calls where there are no threads.
  [[nodiscard]] Semaphore& large_stacks() { return large_stacks_; }
  [[nodiscard]] const RunOrder& order() const { return order_; }
  [[nodiscard]] Time now() const { return order_.now(); }
  /// Whether it may start threads: other workers, a monitor, and those for `blocking`.
  [[nodiscard]] bool has_threads() const { return platform::has_threads && !order_.is_simulated(); }
  /// Whether it is a forked child's copy of its parent's.
  [[nodiscard]] bool is_inherited() const { return fork_depth_ != platform::fork_depth(); }

  // Fibers that come from outside the runtime. Between a successful `admit` and `let_out`, the run
  // does not finish.
  bool admit();
  void let_out();
  void adopt_from_outside(Fiber& fiber);
  void make_ready_from_outside(Fiber& fiber);

  /// Marks the calling thread, which is no worker, as one that the run waits for.
  void claim_this_thread();
  static void disclaim_this_thread();
  /// The run that cannot end before the calling thread returns, or null.
  [[nodiscard]] static Scheduler* of_this_thread();
  [[nodiscard]] bool waits_for_this_thread() const { return of_this_thread() == this; }

  // For workers and the monitor:

  std::uint16_t new_worker_number() { return ++workers_ever_; }
  void attach(Worker& worker);
  void detach(Worker& worker);
  /// Has a spare worker serve the processor in place of the one that does.
  Result<> hand_over(Processor& processor);
  /// The same at the wish of the worker itself, which need not wait for the spare.
  Result<> replace(Worker& worker);
  /// Has a worker without a processor take the running fiber, once that has parked.
  Result<> start_dedicated_worker(Fiber& fiber);
  /// How many workers have been replaced, and have not left yet.
  [[nodiscard]] std::size_t replaced_workers() const {
    return std::max(workers_.load(std::memory_order_relaxed), processors_.size()) - processors_.size();
  }

  void unregister(Fiber& fiber) {
    fiber.home->unregister(fiber);
    if (stopping_.load()) finish_if_empty();
  }

  /// For a thread that has queued fibers on a processor that is not its own.
  void announce_work(Processor& processor, bool is_new_offer);
  void wake_monitor() { monitor_.wake(); }

  // In `scheduler_views.cpp`, for any thread:

  [[nodiscard]] Counters counters();
  [[nodiscard]] std::vector<FiberInfo> list_fibers();
  /// In `backtraces.cpp`, which only the programs that ask for them link.
  [[nodiscard]] std::vector<FiberInfo> list_fibers_with_backtraces();
  /// Whether there are fibers, and only a thread outside the runtime could wake any of them.
  [[nodiscard]] bool is_stuck();
  /// Ends the program with a dump if it is stuck. For when no such thread exists.
  void check_for_deadlock();

  /// Holds every processor's lock, for a view in which no fiber is queued, registered or unregistered.
  class AllLocks {
   public:
    explicit AllLocks(Scheduler& scheduler);
    AllLocks(const AllLocks&) = delete;
    AllLocks& operator=(const AllLocks&) = delete;
    ~AllLocks();

   private:
    std::span<Processor> processors_;
  };

 private:
  Result<> start_worker(Processor& processor, std::size_t reserve = 0, Fiber* only_fiber = nullptr);
  static void disown(Worker& worker);
  void finish_if_empty();

  const RuntimeOptions options_;  // With the defaults filled in.
  const std::shared_ptr<Network> network_;
  const RunOrder order_;
  const unsigned fork_depth_ = platform::fork_depth();
  std::vector<Processor> processors_;
  std::atomic<bool> stopping_{false};
  std::atomic<bool> finished_{false};
  IdleWorkers idle_;

  alignas(64) std::atomic<std::size_t> admitted_{0};
  std::atomic<std::size_t> outside_wakers_{0};
  std::atomic<std::size_t> next_home_{0};
  std::atomic<std::size_t> workers_{0};
  std::atomic<std::uint16_t> workers_ever_{0};

  platform::Parker on_finish_;  // Where the first worker's thread waits if it was replaced.
  ThreadPool worker_threads_;
  ThreadPool blocking_threads_;
  Semaphore large_stacks_{16};
  Timeline timeline_{*this};
  Monitor monitor_;
};

/// A dump of the fibers.
std::string as_lines(const std::vector<FiberInfo>& fibers);

/// Whether the fiber has called `exit`, and is now running the destructors of statics.
bool has_begun_to_exit(const Fiber& fiber);

}  // namespace polder::detail
