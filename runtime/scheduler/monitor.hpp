#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "runtime/contract/platform.hpp"
#include "runtime/scheduler/processor.hpp"

namespace polder::detail {

// Go's sysmon: a thread that keeps a runtime going while fibers hog their workers.
//
// A worker is _held_ when one turn outlasts two looks. The monitor then polls for its processor, fires its timers, and
// gives those fibers to a worker that is not held.
//
// When a fiber holds its thread for `stall_limit` and others wait behind it, the processor gets a new worker. C++
// cannot be pre-empted safely, so the fiber keeps its thread, and that worker leaves at its next switch. The monitor
// sleeps while the runtime is idle.
//
// In a crowd of stalls, one `stall_limit` for each would keep the last waiting for seconds. So once several workers are
// held, each full stall lets the monitor replace as many again without waiting for `stall_limit`.
class Monitor {
 public:
  explicit Monitor(Scheduler& scheduler) : scheduler_(scheduler) {}

  Result<> start();
  /// Call once the run has finished.
  void join();

  /// Called by a worker that has stopped sleeping.
  void wake() {
    if (platform::has_threads && asleep_.load() && asleep_.exchange(false)) parker_.unpark();
  }

  [[nodiscard]] std::uint64_t stalls() const { return stalls_.get(); }
  [[nodiscard]] std::size_t thread_count() const { return thread_ ? 1 : 0; }

 private:
  /// What the monitor last saw of one processor.
  struct Sample {
    const Worker* worker = nullptr;
    std::uint64_t turns = 0;
    Time since{};
    bool is_held = false;
    bool is_dedicated = false;  // Which may block, so that is no stall to report or to wait out.
    bool reported = false;
  };

  void run();
  void look_at_all(Time now);
  static void look_at(Processor& processor, Sample& last, Time now);
  bool stand_in(Processor& held, Processor& helper, Time now);
  Processor* find_helper();
  void check_for_stall(Processor& processor, Sample& last, bool has_kept_others_waiting, Time now);
  void report(Processor& processor, const Sample& stall, Time now);
  void sleep_while_idle();
  bool scavenge(Time now);
  [[nodiscard]] bool all_workers_sleep() const;

  Scheduler& scheduler_;
  std::optional<platform::Thread> thread_;
  platform::Parker parker_;
  alignas(64) std::atomic<bool> asleep_{false};  // Every worker reads it.
  alignas(64) Counter stalls_;
  std::vector<Sample> samples_;
  std::size_t early_handoffs_ = 0;  // How many are left.
  Time last_handoff_;
  std::size_t next_helper_ = 0;
  Time next_scavenge_;
  bool heap_needs_trim_ = false;
};

}  // namespace polder::detail
