#pragma once

#include <cstdint>
#include <polder/time.hpp>

namespace polder::detail {

/// What a simulation takes over from the host.
struct Determinism {
  Time now;                ///< The run's clock. The simulation's poller moves it.
  std::uint64_t seed = 0;  ///< Decides which ready fiber runs next.
};

}  // namespace polder::detail
