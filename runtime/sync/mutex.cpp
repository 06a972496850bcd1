// Handing a mutex to a fiber that is not running yet makes every running one queue behind it, and then each use costs
// a switch. So `unlock` frees it, and wakes the first waiter to try. Only if that one loses is it handed the mutex
// next.
#include <polder/sync.hpp>
#include <utility>

#include "runtime/base/fatal.hpp"
#include "runtime/scheduler/scheduler.hpp"
#include "runtime/scheduler/worker.hpp"

namespace polder {

using namespace detail;

Mutex::~Mutex() {
  // The waiters of a forked child never run. At `exit` they had better not: `lock` would end the program.
  const Fiber* self = current_fiber();
  if (waited_at_fork_depth_ == platform::fork_depth() && !(self && has_begun_to_exit(*self))) evict(waiters_, lock_);
}

inline Errc Mutex::take(bool is_cancellable) {
  if (const Status status = checkpoint_in(lock_); !status && (is_cancellable || status.error() == Errc::closed)) {
    return status.error();
  }
  lock_.lock();
  if (std::exchange(is_held_, true)) return wait_and_take(is_cancellable);
  lock_.unlock();
  return {};
}

// With the lock held, which it releases.
Errc Mutex::wait_and_take(bool is_cancellable) {
  if (std::exchange(waited_at_fork_depth_, platform::fork_depth()) != platform::fork_depth()) {
    waiters_ = {};
    lock_.holders = 0;
    has_woken_one_ = false;
  }
  ++lock_.holders;
  Status status;
  for (bool has_lost = false;; has_lost = true) {
    WaitNode node{.goes_first = has_lost};
    status = wait_in(waiters_, node, lock_, {.kind = WaitKind::mutex, .cancellable = is_cancellable});
    lock_.lock();
    if (status && lock_.is_dying) status = Errc::closed;
    if (!status || node.served) break;
    has_woken_one_ = false;
    if (!std::exchange(is_held_, true)) break;
  }
  WakeList woken;
  end_hold(lock_, woken);
  lock_.unlock();
  return status.error();
}

Result<std::unique_lock<Mutex>> Mutex::acquire() {
  if (const Errc failure = take(true); failure != Errc{}) return fail_during("acquire a mutex", failure);
  return std::unique_lock(*this, std::adopt_lock);
}

void Mutex::lock() {
  const Errc failure = take(false);
  if (failure == Errc{}) return;
  die(failure == Errc::closed
          ? "a Mutex was destroyed while Mutex::lock waited for it; Mutex::acquire can fail instead"
          : "deadlock: a held Mutex was locked outside a fiber, and there is no other thread to unlock it");
}

bool Mutex::try_lock() {
  const std::lock_guard guard(lock_);
  return !std::exchange(is_held_, true);
}

void Mutex::unlock() {
  WakeList woken;
  const std::lock_guard guard(lock_);
  WaitNode* first = has_woken_one_ ? nullptr : claim_first(waiters_, woken);
  if (first && first->goes_first) {
    first->served = true;
    return;
  }
  has_woken_one_ |= first != nullptr;
  is_held_ = false;
}

}  // namespace polder
