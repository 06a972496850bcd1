#pragma once

#include <chrono>
#include <compare>
#include <cstdint>
#include <polder/detail/errno.hpp>

namespace polder {

/// The monotonic clock that deadlines follow. In a simulation it is virtual.
struct Clock {
  using duration = std::chrono::nanoseconds;
  using rep = duration::rep;
  using period = duration::period;
  using time_point = std::chrono::time_point<Clock>;
  static constexpr bool is_steady = true;

  static time_point now() noexcept;
};

using Time = Clock::time_point;

/// Any `std::chrono` duration, converted without overflow: what is too long becomes `forever()`,
/// and what is negative becomes zero.
class Duration {
 public:
  constexpr Duration() = default;

  template <class Rep, class Period>
  constexpr Duration(std::chrono::duration<Rep, Period> length) {
    // About 285 years: far enough below the maximum for a double's rounding not to matter.
    constexpr std::chrono::duration<double> longest(9e9);
    if (std::chrono::duration<double>(length) > longest) {
      value_ = Clock::duration::max();
    } else if (length > length.zero()) {
      value_ = std::chrono::ceil<Clock::duration>(length);
    }
  }

  static constexpr Duration forever() { return Clock::duration::max(); }

  [[nodiscard]] constexpr Clock::duration value() const { return value_; }
  friend constexpr auto operator<=>(Duration, Duration) = default;

 private:
  Clock::duration value_{};
};

/// A point in time by which something must happen. A duration converts to that long from now.
class Deadline {
 public:
  template <class Unit>
  constexpr Deadline(std::chrono::time_point<Clock, Unit> time) : time_(Duration(time.time_since_epoch()).value()) {}

  template <class Rep, class Period>
  Deadline(std::chrono::duration<Rep, Period> from_now) : Deadline(Duration(from_now)) {}

  Deadline(Duration from_now);
  /// A time of `steady_clock` converts to the time that is left until then.
  template <class Unit>
  Deadline(std::chrono::time_point<std::chrono::steady_clock, Unit> time)
      : Deadline(time_until(time.time_since_epoch())) {}

  static constexpr Deadline never() { return Time::max(); }

  [[nodiscard]] constexpr Time time() const { return time_; }
  [[nodiscard]] bool has_passed() const { return time_ != Time::max() && time_ <= Clock::now(); }
  friend constexpr auto operator<=>(Deadline, Deadline) = default;

 private:
  static Duration time_until(Duration steady_time) {
    if (steady_time == Duration::forever()) return steady_time;
    return steady_time.value() - std::chrono::steady_clock::now().time_since_epoch();
  }

  Time time_;
};

}  // namespace polder
