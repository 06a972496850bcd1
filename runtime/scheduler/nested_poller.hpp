#pragma once

#include "runtime/contract/poller.hpp"
#include "runtime/scheduler/wait.hpp"

namespace polder::detail {

class Worker;

/// On wasm, a program with threads has one outer run, whose fibers they are. A run that such a thread starts is nested:
/// its worker is that fiber, which this parks in place of a poll. The outer run polls the host for both.
class NestedPoller final : public Poller {
 public:
  /// For as long as it lives, the calling fiber counts as a plain thread.
  explicit NestedPoller(Worker& outer);
  ~NestedPoller() override;

  [[nodiscard]] Worker& outer() const { return outer_; }

  void poll(Duration timeout, WakeList& woken) override;
  void wake() override;

 private:
  void park(Deadline until);

  Worker& outer_;
  EventCore woken_;
};

}  // namespace polder::detail
