#pragma once

#include <cstdint>
#include <initializer_list>
#include <polder/detail/access.hpp>
#include <polder/host_stream.hpp>

namespace polder {

/// `SIGINT`, `SIGTERM`, `SIGHUP`, `SIGUSR1` and `SIGUSR2`. On Windows, Ctrl-C is `interrupt`, and
/// Ctrl-Break or a closing console is `terminate`; the others never arrive.
enum class Signal : std::uint8_t { interrupt, terminate, hang_up, user1, user2 };

/// While it lives, its signals are queued for `wait` and lose their usual effect. Every watch of a
/// signal gets it.
class SignalWatch {
 public:
  /// Parks until one of the signals arrives. Fails with `cancelled`.
  [[nodiscard]] Result<Signal> wait();

 private:
  friend struct detail::Access;

  explicit SignalWatch(HostStream queue) : queue_(std::move(queue)) {}

  HostStream queue_;
};

/// A process may have 64 watches at a time. Needs `Capability::signals`.
[[nodiscard]] Result<SignalWatch> watch_signals(std::initializer_list<Signal> signals);

}  // namespace polder
