// How everything in the runtime waits. `Waiter` has the protocol.
#pragma once

#include <cstdint>
#include <expected>
#include <optional>
#include <polder/detail/event_core.hpp>
#include <polder/detail/spin_lock.hpp>
#include <polder/detail/wait_list.hpp>
#include <polder/error.hpp>
#include <polder/time.hpp>
#include <string_view>

#include "runtime/base/wait_kind.hpp"
#include "runtime/contract/platform.hpp"
#include "runtime/scheduler/waiter.hpp"

namespace polder::detail {

class Fiber;

/// An outcome that costs nothing to pass around. Public calls turn it into a `Result`.
class [[nodiscard]] Status {
 public:
  Status() = default;
  Status(Errc failure) : code_(failure) {}

  explicit operator bool() const { return code_ == Errc{}; }
  [[nodiscard]] Errc error() const { return code_; }

 private:
  Errc code_{};
};

/// The failure of a public call, named after it.
std::unexpected<Error> fail_during(std::string_view operation, Errc code);

struct WaitOptions {
  WaitKind kind;
  bool cancellable = true;
  Deadline deadline = Deadline::never();
};

inline void add_to(WaitList& list, WaitNode& node) {
  if (node.goes_first) {
    list.push_front(node);
  } else {
    list.push_back(node);
  }
}

struct ThreadWaiter final : Waiter {
  ThreadWaiter() : Waiter(false) {}

  platform::Parker parker;
};

/// One wait by the calling fiber or plain thread: `arm` under the lock, unlock, `park`.
class Wait {
 public:
  explicit Wait(const WaitOptions& options) : options_(options) {}

  /// If this succeeds, the caller must `park`. Fails with `cancelled`, or with `not_in_fiber` where there
  /// is no other thread to end a wait.
  Status arm();

  /// Once armed, and with `lock` held.
  void enlist(WaitList& list, WaitNode& node, WaitLock& lock) const {
    node.waiter = waiter_;
    node.lock = &lock;
    add_to(list, node);
  }

  /// Succeeds if a waker claimed the waiter for an event. Otherwise `timed_out` or `cancelled`.
  Status park();

 private:
  Status arm_thread();
  Status park_thread();

  WaitOptions options_;
  Waiter* waiter_ = nullptr;
  std::optional<ThreadWaiter> thread_;
};

/// Lists `node`, releases `lock`, which the caller holds, and parks. Whatever the outcome, it returns
/// with `node` unlisted and `lock` released. It fails with `closed` if the node is refused.
Status wait_in(WaitList& list, WaitNode& node, WaitLock& lock, const WaitOptions& options);

/// For a waiter that no waker has claimed through `node`, or that `returns`: the last use of the node's lock.
/// Gives false if the lock's owner is being destroyed.
bool leave(WaitList& list, WaitNode& node);

/// The caller holds the lock.
void end_hold(WaitLock& lock, WakeList& woken);

/// Claims the waiter of a node that the caller has just unlisted, if it can still be claimed. The caller holds the
/// lock.
inline bool claim_unlisted(WaitNode& node, WakeList& woken) {
  const bool is_claimed = node.waiter->claim(WakeCause::event);
  if (!is_claimed || node.returns) ++node.lock->holders;
  if (is_claimed) woken.add(*node.waiter);
  return is_claimed;
}

/// Claims the longest waiter that can still be claimed, and unlists it. The caller holds the lock.
inline WaitNode* claim_first(WaitList& list, WakeList& woken) {
  while (WaitNode* node = list.pop_front()) {
    if (claim_unlisted(*node, woken)) return node;
  }
  return nullptr;
}

inline void claim_all(WaitList& list, WakeList& woken) {
  while (claim_first(list, woken)) {
  }
}

inline void refuse_all(WaitList& list, WakeList& woken) {
  while (WaitNode* node = claim_first(list, woken)) node->refused = true;
}

/// For a destructor: refuses the waiters, and outlasts their last use of the lock.
void evict(WaitList& list, WaitLock& lock);

}  // namespace polder::detail
