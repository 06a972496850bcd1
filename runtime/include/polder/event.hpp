#pragma once

#include <polder/detail/channel_core.hpp>
#include <polder/detail/event_core.hpp>
#include <polder/detail/invoke.hpp>
#include <polder/time.hpp>
#include <polder/trigger.hpp>
#include <utility>

namespace polder {

/// A flag that any number of fibers and plain threads can wait for. It starts clear, and stays set until `reset`.
/// Destroying it fails the calls that are waiting with `closed`.
class Event {
 public:
  Event() = default;
  Event(const Event&) = delete;
  Event& operator=(const Event&) = delete;
  ~Event();

  /// Wakes every waiter. Their waits succeed even if `reset` follows at once.
  void set() { core_.set(); }
  void reset();
  [[nodiscard]] bool is_set() const;

  /// Waits until it is set. Fails with `timed_out` or `cancelled`.
  [[nodiscard]] Result<> wait(Deadline until = Deadline::never());

  /// Fires once the event is set or destroyed.
  [[nodiscard]] Trigger when_set() const;

  /// A case for `select`, which is taken once the event is set. The event must outlast the `select`.
  template <class Handler>
  auto on_set(Handler handler) {
    return SetCase<Handler>{&core_, std::move(handler)};
  }

 private:
  template <class Handler>
  struct SetCase {
    detail::EventCore* event;
    Handler handler;

    detail::Transfer describe() { return {.event = event}; }
    Result<> handle(bool /*served*/) { return detail::invoke_for_error(handler); }
  };

  mutable detail::EventCore core_;
};

}  // namespace polder
