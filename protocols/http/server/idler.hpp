#pragma once

#include <polder/fiber.hpp>

#include "http/server/service.hpp"

namespace polder::http::detail {

/// Decides when a connection gives up its fiber. A busy one keeps it between reads, and its buffers too. Any other
/// gives it up as soon as it has nothing to do, and so pays for no timer.
class Idler {
 public:
  Idler(Service& service, Stream& stream) : service_(service), stream_(stream) {}

  /// Gives what `read` does, or `timed_out` at `until`. It gives nothing if the connection should give up its fiber
  /// until `trigger`, which also fires at a shutdown.
  template <class Read>
  Result<std::optional<std::size_t>> read(Time now, Deadline until, Read read) {
    if (state_ == State::idle) state_ = now - idle_since_ < longest_lull ? State::busy : State::woken;
    if (state_ != State::quiet) {
      const Deadline lull = now + longest_lull;
      Result<std::size_t> count = with_timeout(std::min(lull, until), read);
      if (state_ == State::woken) state_ = State::quiet;
      if (count || count.error() != Errc::timed_out || until <= lull || !lull.has_passed()) return count;
    }
    state_ = State::idle;
    idle_since_ = now;
    const auto when_shutting_down = [this] { return service_.when_shutting_down(); };
    trigger_ = stream_.when_readable() | when_shutting_down() | Trigger(until);
    if (trigger_) return std::nullopt;

    Result<std::size_t> count = with_watcher(
        when_shutting_down, [this] { return service_.wait_for_shutdown(); }, [&] { return with_timeout(until, read); });
    if (count || count.error() != Errc::cancelled || is_cancelled()) return count;
    trigger_ = Trigger(Time());
    return std::nullopt;
  }

  [[nodiscard]] const Trigger& trigger() const { return trigger_; }

 private:
  enum class State : std::uint8_t {
    woken,  // It expects one read.
    quiet,  // It has had that.
    idle,
    busy,
  };

  // A connection is busy while its input comes at least this often.
  static constexpr std::chrono::milliseconds longest_lull{20};

  Service& service_;
  Stream& stream_;
  State state_ = State::woken;
  Time idle_since_;
  Trigger trigger_;
};

}  // namespace polder::http::detail
