#include <polder/detail/spin_lock.hpp>

#include "runtime/contract/platform.hpp"

namespace polder::detail {

void SpinLock::lock_contended() noexcept {
  platform::back_off();  // Without this, a channel that both cores use costs 3 times as much.
  unsigned round = 0;
  // Reading first keeps the cache line shared while the holder works.
  while (held_.load(std::memory_order_relaxed) || held_.exchange(true, std::memory_order_acquire)) {
    platform::relax(round++);
  }
}

}  // namespace polder::detail
