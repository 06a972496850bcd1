#pragma once

#include <polder/time.hpp>

namespace polder::detail {

class WakeList;

/// Where one processor's worker waits for events. None of its calls may throw.
class Poller {
 public:
  Poller() = default;
  Poller(const Poller&) = delete;
  Poller& operator=(const Poller&) = delete;
  virtual ~Poller() = default;

  /// Waits up to `timeout` for events and passes them to their `PollDesc`s, which add to `woken`. It may return early.
  /// `Duration::forever()` has no limit, and zero does not block.
  ///
  /// One thread polls at a time, never on a fiber's stack: as a rule the worker, and the monitor while that is held.
  virtual void poll(Duration timeout, WakeList& woken) = 0;

  /// Makes the `poll` in progress, or else the next one, return. Any thread may call it.
  virtual void wake() = 0;

  /// Called once after the last fiber has ended, to deliver what closed sockets still hold.
  virtual void finish() {}
};

}  // namespace polder::detail
