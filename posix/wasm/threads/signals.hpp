#pragma once

#include <csignal>

#include "posix/wasm/threads/thread.hpp"

namespace polder::detail::posix {

constexpr SignalBits bit_of(int number) { return SignalBits{1} << (number - 1); }

/// From its return on, those of these signals that come from outside reach the process, if the host passes any on.
void watch_outside_signals(SignalBits wanted);
/// That function, once `main` runs as a thread. A direct call would link threads into all that mentions `sigaction`, as
/// OpenSSL does.
inline constinit void (*on_signals_wanted)(SignalBits) = nullptr;

/// Gives the thread another mask of signals, for as long as it lives. Null leaves the mask alone.
class SignalMaskScope {
 public:
  explicit SignalMaskScope(const sigset_t* mask);
  SignalMaskScope(const SignalMaskScope&) = delete;
  SignalMaskScope& operator=(const SignalMaskScope&) = delete;
  ~SignalMaskScope() { this_thread().blocked_signals = outer_; }

 private:
  SignalBits outer_ = this_thread().blocked_signals;
};

}  // namespace polder::detail::posix
