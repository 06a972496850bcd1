#pragma once

#include <cstddef>
#include <polder/time.hpp>
#include <span>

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
  /// One thread polls at a time, never on a fiber's stack.
  virtual void poll(Duration timeout, WakeList& woken) = 0;

  /// A poll that does not block, by a thread that stands in for the processor's busy worker.
  virtual void poll_as_stand_in(WakeList& woken) { poll(Duration(), woken); }

  /// A poll that also returns when one of the run's `others` has events, if the host can tell. It leaves those alone.
  virtual void poll_beside(std::span<Poller* const> /*others*/, Duration timeout, WakeList& woken) {
    poll(timeout, woken);
  }
  static constexpr std::size_t most_beside = 32;

  /// Makes the `poll` in progress, or else the next one, return. Any thread may call it.
  virtual void wake() = 0;

  /// Called once after the last fiber has ended, to deliver what closed sockets still hold.
  virtual void finish() {}
};

}  // namespace polder::detail
