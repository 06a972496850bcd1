#pragma once

#include <cstddef>
#include <cstdint>

#include "runtime/contract/platform.hpp"

namespace polder::detail {

/// What a simulation takes over from the host.
struct Determinism {
  Time now;                ///< The run's clock. The simulation's poller moves it.
  std::uint64_t seed = 0;  ///< Decides which ready fiber runs next.
};

/// A run's clock, and the order of its fibers: the host's, or a simulation's.
class RunOrder {
 public:
  explicit RunOrder(const Determinism* determinism) : determinism_(determinism) {
    if (!determinism) return;
    choices = 8;              // Keeps a pick cheap, and no fiber waits for long.
    most_turns_per_tick = 1;  // Every pick goes through the seeded choice.
    poll_period = timer_batch = {};
  }

  [[nodiscard]] bool is_simulated() const { return determinism_ != nullptr; }
  [[nodiscard]] Time now() const { return determinism_ ? determinism_->now : platform::now(); }
  [[nodiscard]] std::uint64_t new_seed() const {
    return determinism_ ? determinism_->seed : static_cast<std::uint64_t>(now().time_since_epoch().count());
  }

  /// After a tick, the next fiber is any of the first so many. Above one, the queue has no other rule.
  std::size_t choices = 1;

  /// If turns suddenly become slow, the monitor asks for a tick. Without one, this is how many a timer may wait.
  /// With 8 in place of 128, a yield costs a third more.
  int most_turns_per_tick = platform::has_threads ? 128 : 8;

  /// How long sockets may go unpolled while the worker has other fibers to run. Shorter costs more system calls that
  /// find nothing.
  Clock::duration poll_period = std::chrono::microseconds(500);

  /// When many timers are due within this long, the worker wakes once for them all. Without that, a sleep among 10,000
  /// costs 1.6 times the CPU.
  Clock::duration timer_batch = std::chrono::milliseconds(1);

 private:
  const Determinism* determinism_;
};

}  // namespace polder::detail
