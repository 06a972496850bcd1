#pragma once

#include <cstdint>
#include <polder/detail/list.hpp>
#include <polder/detail/spin_lock.hpp>

namespace polder::detail {

class Waiter;
struct WaitLock;

/// A waiter's place in a `WaitList`. It lives on that waiter's stack.
struct WaitNode : Link<> {
  Waiter* waiter = nullptr;
  WaitLock* lock = nullptr;  // Of the list.
  bool served = false;       // Set by the waker when it has done what was waited for.
  bool refused = false;      // Set by the waker when that will never be.
  bool returns = false;      // The waiter takes the lock again even after a wake-up.
  bool goes_first = false;   // It has waited before, and keeps its place.
};

using WaitList = List<WaitNode>;

/// The lock of something that may be destroyed while others wait for it. A waiter that will take the lock again is
/// either on one of its lists or counted as a holder. So a destructor empties the lists, and waits for the holders.
struct WaitLock : SpinLock {
  /// Waits until there is no holder. Call it without the lock.
  void drain();

  bool is_dying = false;
  std::uint32_t holders = 0;
  WaitList destroyer;
};

/// Keeps the lock's owner from being destroyed.
class LockHold {
 public:
  explicit LockHold(WaitLock& lock);
  LockHold(const LockHold&) = delete;
  LockHold& operator=(const LockHold&) = delete;
  ~LockHold();

 private:
  WaitLock& lock_;
};

}  // namespace polder::detail
