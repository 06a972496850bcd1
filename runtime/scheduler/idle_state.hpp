// What a worker remembers in order to decide when to steal work, and when to share its own.
#pragma once

#include <algorithm>
#include <chrono>
#include <polder/time.hpp>
#include <utility>

namespace polder::detail {

/// Moving a fiber costs cache misses on both sides, and its locks are then contended. Whether that pays shows
/// afterwards, in how long the stolen fibers kept the worker busy. If it did not, the worker backs off. Without that,
/// short fibers cost 3 times as much on two cores.
class StealState {
 public:
  [[nodiscard]] bool is_running_stolen_work() const { return state_ == State::running_stolen_work; }
  [[nodiscard]] bool must_back_off() const { return state_ == State::must_back_off; }

  void on_stolen(Time now) {
    state_ = State::running_stolen_work;
    stolen_at_ = now;
  }

  void on_nothing_to_steal() { state_ = State::must_back_off; }

  void on_queue_empty(Time now) {
    if (!is_running_stolen_work()) return;
    state_ = now - stolen_at_ < shortest_useful_run ? State::must_back_off : State::may_steal;
    if (state_ == State::may_steal) backoff_ = {};
  }

  /// Returns how long to sleep before the next try, which is zero unless it `must_back_off`.
  Clock::duration on_sleep() {
    backoff_ = must_back_off() ? std::clamp(2 * backoff_, shortest_backoff, longest_backoff) : Clock::duration();
    if (must_back_off()) state_ = State::may_steal;
    return backoff_;
  }

 private:
  enum class State : std::uint8_t { may_steal, running_stolen_work, must_back_off };

  static constexpr std::chrono::microseconds shortest_useful_run{50};
  static constexpr Clock::duration shortest_backoff = std::chrono::microseconds(50);
  // It bounds how long work that is worth moving waits, after a run of work that was not.
  static constexpr Clock::duration longest_backoff = std::chrono::microseconds(400);

  State state_ = State::may_steal;
  Time stolen_at_;
  Clock::duration backoff_{};
};

/// A burst lasts from one sleep to the next. The worker keeps the start of it to itself, since waking another worker
/// costs a good part of that time. That saves a fifth of the CPU of a burst of 8 requests.
class BurstState {
 public:
  void on_slept() { has_slept_ = true; }

  /// Before each run of fibers. Returns whether a new burst begins.
  bool on_work(Time now) {
    if (has_slept_) began_at_ = now;
    return std::exchange(has_slept_, false);
  }

  void on_clock_read(Time last, Time now) {
    if (now - last > shortest_slow_turn) shares_until_ = now + memory_of_a_slow_turn;
  }

  /// For how much longer it keeps its work to itself. Zero once it should share.
  [[nodiscard]] Clock::duration time_alone(Time now) const {
    return now < shares_until_ ? Clock::duration() : std::max(unshared_start - (now - began_at_), Clock::duration());
  }

 private:
  static constexpr Clock::duration unshared_start = std::chrono::microseconds(250);
  // For a while after a slow turn, it shares from the start of each burst. Or a socket would wait out the next one.
  static constexpr std::chrono::microseconds shortest_slow_turn{500};
  static constexpr std::chrono::milliseconds memory_of_a_slow_turn{250};

  bool has_slept_ = false;
  Time began_at_;
  Time shares_until_;
};

}  // namespace polder::detail
