#include "runtime/scheduler/idle_workers.hpp"

namespace polder::detail {

void IdleWorkers::call_searcher() {
  while (const auto sleeper = sleepers_.find()) {
    std::size_t searcher = nobody;
    if (searcher_.load() != nobody || !searcher_.compare_exchange_strong(searcher, *sleeper)) return;
    if (wake(*sleeper)) return;
    step_down(*sleeper);  // It woke by itself, and may never learn of its role.
  }
}

void IdleWorkers::call_lookout() {
  const std::size_t lookout = lookout_.load();
  if (const auto sleeper = lookout != nobody ? lookout : sleepers_.find()) wake(*sleeper);
}

bool IdleWorkers::try_to_look_out(std::size_t processor) {
  std::size_t lookout = nobody;
  return lookout_.load() == nobody && lookout_.compare_exchange_strong(lookout, processor);
}

bool IdleWorkers::wake(std::size_t processor) {
  if (!sleepers_.has(processor) || !sleepers_.remove(processor)) return false;
  pollers_[processor]->wake();
  return true;
}

bool IdleWorkers::try_to_search(std::size_t processor) {
  std::size_t searcher = searcher_.load();
  return searcher == processor || (searcher == nobody && searcher_.compare_exchange_strong(searcher, processor));
}

}  // namespace polder::detail
