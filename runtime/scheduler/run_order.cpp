#include "runtime/scheduler/run_order.hpp"

namespace polder::detail {

RunOrder::RunOrder(const Determinism* determinism) : determinism_(determinism) {
  if (!determinism) return;
  choices = 8;              // Keeps a pick cheap, and no fiber waits for long.
  most_turns_per_tick = 1;  // Every pick goes through the seeded choice.
  poll_period = batch_period = timer_batch = {};
}

std::uint64_t RunOrder::new_seed() const {
  return determinism_ ? determinism_->seed : static_cast<std::uint64_t>(now().time_since_epoch().count());
}

}  // namespace polder::detail
