// Signals from `polder-run`. It ends the program for one that nobody watches, even while a thread spins.
#include <unistd.h>

#include <polder/event.hpp>
#include <polder/fiber.hpp>
#include <polder/signals.hpp>

#include "posix/wasm/threads/process.hpp"
#include "posix/wasm/threads/signals.hpp"
#include "runtime/base/signal_relay.hpp"

namespace polder::detail::posix {

namespace {

// In the order of `Signal`.
constexpr std::array numbers{SIGINT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2};

constinit SignalBits watched = 0;
[[clang::no_destroy]] constinit Group watchers;

void pass_on(std::size_t index, Event& is_watching) {
  // As natively, `watch_signals` takes a signal away from its handler, and from its usual effect.
  // NOLINTNEXTLINE(clang-analyzer-optin.core.EnumCastOutOfRange)
  Result<SignalWatch> watch = watch_signals({static_cast<Signal>(index), static_cast<Signal>(unless_watched)});
  is_watching.set();
  while (watch && watch->wait()) kill(getpid(), numbers[index]);
}

}  // namespace

void watch_outside_signals(SignalBits wanted) {
  if (!in_fiber() || is_simulated()) return;
  for (std::size_t index = 0; index < numbers.size(); ++index) {
    const SignalBits bit = bit_of(numbers[index]);
    if (!(wanted & ~watched & bit) || !supports(Capability::signals)) continue;
    watched |= bit;
    Event is_watching;
    // A handler may run on its stack.
    if (spawn_in_process(watchers, [index, &is_watching] { pass_on(index, is_watching); },
                         {"signals", std::size_t{256} * 1024})) {
      static_cast<void>(shielded([&] { return is_watching.wait(); }));
    }
  }
}

}  // namespace polder::detail::posix
