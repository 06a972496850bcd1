#pragma once

#include <polder/select.hpp>
#include <polder/time.hpp>

namespace polder {

/// Ticks at a fixed rate that does not drift. Ticks that nobody waited for merge into one. It holds
/// no timer between waits, so there is nothing to stop. One fiber at a time may use it.
class Ticker {
 public:
  /// The first tick is one period from now.
  explicit Ticker(Duration period) : period_(period), next_(period) {}

  /// Parks until the next tick. Fails with `cancelled`.
  [[nodiscard]] Result<> wait();

  /// A case for `select`. Channels that are always ready do not starve it.
  template <class Handler>
  auto on_tick(Handler handler) {
    auto tick = [this, handler = std::move(handler)]() mutable {
      advance();
      return handler();
    };
    return detail::DeadlineCase<decltype(tick)>{next_, std::move(tick), true};
  }

 private:
  void advance();

  Duration period_;
  Deadline next_;
};

}  // namespace polder
