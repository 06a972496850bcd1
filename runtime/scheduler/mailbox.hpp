#pragma once

#include <atomic>
#include <polder/detail/spin_lock.hpp>

#include "runtime/contract/platform.hpp"
#include "runtime/contract/poller.hpp"
#include "runtime/scheduler/waiter.hpp"

namespace polder::detail {

// How a pinned fiber reaches its worker, which stays for as long as it has such fibers. The fiber is queued like any
// other, and a worker that picks one of another's posts it here.
//
// The poster sets `has_mail_` and then looks where the worker sleeps. The worker says where, and then looks for mail.
class Mailbox {
 public:
  void post(Waiter& fiber);

  [[nodiscard]] bool has_mail() const { return has_mail_.load(); }
  /// The next fiber, or null. With `waits`, for a worker that has no processor left, it sleeps until there is one.
  Waiter* take(bool waits);

  /// From before the worker's last look until it has left that poller, and else null.
  std::atomic<Poller*> sleeps_in{nullptr};

 private:
  std::atomic<bool> has_mail_{false};
  platform::Parker parker_;
  SpinLock lock_;  // Guards all below.
  WaiterQueue mail_;
  bool is_parked_ = false;
};

}  // namespace polder::detail
