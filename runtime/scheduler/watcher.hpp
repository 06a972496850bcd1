#pragma once

#include <functional>
#include <optional>
#include <polder/group.hpp>

#include "runtime/scheduler/fiber.hpp"

namespace polder::detail {

/// One `with_watcher` or `with_stop_token` call. It has one of its fiber's reasons to cancel.
class Watcher {
 public:
  struct Watch {
    const std::function<Trigger()>& when;  // May be empty.
    const std::function<Result<>()>& run;
  };

  /// With a `watch`, it raises that reason from a fiber of its own.
  Watcher(Fiber& fiber, Waiter::Reasons reason, const Watch* watch);
  Watcher(const Watcher&) = delete;
  Watcher& operator=(const Watcher&) = delete;
  ~Watcher();

  [[nodiscard]] Waiter::Reasons reason() const { return reason_; }
  [[nodiscard]] bool has_failed() const { return has_failed_; }

  /// For the watched fiber, as it is about to leave its thread. It may be armed, so this never waits.
  void start() {
    if (!group_) spawn();
  }

  void cancel_work() const;

 private:
  void spawn();

  Fiber& fiber_;
  Watcher* const outer_;
  const Waiter::Reasons reason_;
  const std::uint16_t outer_heeded_;
  const Watch* const watch_;
  const std::shared_ptr<const Binding> bindings_;  // Those of the call, and not those of its first wait.
  std::optional<Group> group_;
  bool has_failed_ = false;  // To start.
};

}  // namespace polder::detail
