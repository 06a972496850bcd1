#pragma once

#include <atomic>

namespace polder::detail {

/// Guards a few instructions, never a wait. Taking it is one atomic operation, and `unlock` is one
/// plain store, so the next holder may destroy it. Builds without threads compile the atomics away.
class SpinLock {
 public:
  void lock() noexcept {
    if (held_.exchange(true, std::memory_order_acquire)) lock_contended();
  }
  void unlock() noexcept { held_.store(false, std::memory_order_release); }

 private:
  void lock_contended() noexcept;

  std::atomic<bool> held_{false};
};

}  // namespace polder::detail
