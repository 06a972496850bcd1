#include "runtime/scheduler/mailbox.hpp"

#include <mutex>
#include <utility>

namespace polder::detail {

void Mailbox::post(Waiter& fiber) {
  std::unique_lock guard(lock_);
  mail_.push_back(fiber);
  has_mail_.store(true);
  Poller* poller = sleeps_in.exchange(nullptr);
  const bool was_parked = std::exchange(is_parked_, false);
  guard.unlock();
  // A parked worker waits for this permit. Any other may be gone by now.
  if (was_parked) parker_.unpark();
  if (poller) poller->wake();
}

Waiter* Mailbox::take(bool waits) {
  for (;; parker_.park_until(Time::max())) {
    const std::lock_guard guard(lock_);
    Waiter* fiber = mail_.pop_front();
    has_mail_.store(!mail_.empty());
    if (fiber || !waits) return fiber;
    is_parked_ = true;
  }
}

}  // namespace polder::detail
