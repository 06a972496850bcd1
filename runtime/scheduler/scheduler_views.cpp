// Counters, dumps and the deadlock check.
#include <algorithm>
#include <mutex>
#include <polder/inspect.hpp>

#include "runtime/base/fatal.hpp"
#include "runtime/scheduler/scheduler.hpp"
#include "runtime/scheduler/worker.hpp"

namespace polder {

namespace detail {

std::string as_lines(const std::vector<FiberInfo>& fibers) {
  std::string text;
  for (const FiberInfo& fiber : fibers) {
    text.append(fiber.to_string()).append("\n");
    for (const std::string& frame : fiber.backtrace) text.append("    ").append(frame).append("\n");
  }
  return text;
}

using Registry = List<Fiber, InRegistry>;

Counters Scheduler::counters() {
  Counters total{
      .threads = 1 + worker_threads_.thread_count() + blocking_threads_.thread_count() + monitor_.thread_count(),
      .processors = processors_.size(),
      .stalls = monitor_.stalls(),
  };
  for (Processor& processor : processors_) {
    const std::lock_guard guard(processor.lock_);
    total.fibers += processor.fiber_count_ - processor.pending_count_;
    total.ready += processor.queue_.size();
    total.polls += processor.polls_.get();
    total.events += processor.polled_events_.get();
    total.spawned += processor.spawned_;
    total.switches += processor.switches.get();
    total.io_parks += processor.io_parks.get();
    total.steals += processor.steals.get();
  }
  return total;
}

std::vector<FiberInfo> Scheduler::list_fibers() {
  std::vector<FiberInfo> fibers;
  std::vector<FiberSnapshot> snapshots;
  const Time time = now();
  for (Processor& processor : processors_) {
    std::unique_lock guard(processor.lock_);
    while (snapshots.capacity() < processor.fiber_count_) {
      const std::size_t count = processor.fiber_count_;
      guard.unlock();
      snapshots.reserve(count + count / 2);
      guard.lock();
    }
    for (const Fiber* fiber = processor.registry_.front(); fiber; fiber = Registry::after(*fiber)) {
      if (!fiber->is_pending()) snapshots.push_back(fiber->snapshot(time));
    }
    guard.unlock();
    for (const FiberSnapshot& snapshot : snapshots) fibers.push_back(snapshot.to_info());
    snapshots.clear();
  }
  std::ranges::sort(fibers, {}, &FiberInfo::id);
  return fibers;
}

bool Scheduler::is_stuck() {
  // With every lock held, no fiber can be queued or picked.
  const AllLocks locks(*this);
  bool has_fibers = false;
  for (Processor& processor : processors_) {
    const Worker* worker = processor.owner.load();
    if (!worker || worker->fiber() || !processor.queue_.empty()) return false;
    for (Fiber* fiber = processor.registry_.front(); fiber; fiber = Registry::after(*fiber)) {
      has_fibers = true;
      if (fiber->needs_a_waker()) continue;
      // It will most likely settle the next check too, so put it first.
      processor.registry_.remove(*fiber);
      processor.registry_.push_front(*fiber);
      return false;
    }
  }
  return has_fibers;
}

void Scheduler::check_for_deadlock() {
  if (!is_stuck() || (nesting == Nesting::inner && platform::process_thread_count() != 1)) return;
  timeline_.save_file();
  die("deadlock: no fiber can ever wake\n" + as_lines(list_fibers()));
}

}  // namespace detail

std::string FiberInfo::to_string() const {
  std::string_view file = spawned_at.file_name();
  file.remove_prefix(file.find_last_of("/\\") + 1);
  std::string text = "fiber " + std::to_string(id);
  if (!name.empty()) text.append(" \"").append(name).append("\"");
  if (!span.empty()) text.append(" in ").append(span);
  text.append(" (").append(file).append(":").append(std::to_string(spawned_at.line())).append("): ").append(state);
  if (elapsed == Clock::duration::zero()) return text;
  return text + " for " + std::to_string(elapsed / std::chrono::milliseconds(1)) + " ms";
}

Counters counters() {
  detail::Scheduler* scheduler = detail::Scheduler::of_this_thread();
  return scheduler ? scheduler->counters() : Counters();
}

bool is_simulated() {
  const detail::Worker* worker = platform::current_worker();
  return worker && worker->scheduler().order().is_simulated();
}

std::vector<FiberInfo> list_fibers() {
  detail::Scheduler* scheduler = detail::Scheduler::of_this_thread();
  return scheduler ? scheduler->list_fibers() : std::vector<FiberInfo>();
}

std::string dump_fibers() { return detail::as_lines(list_fibers()); }

}  // namespace polder
