// What the suites share.
#pragma once

#include <polder/polder.hpp>
#include <polder/simulation.hpp>
#include <polder/testing/gtest.hpp>
#include <polder/testing/streams.hpp>
#include <string>
#include <utility>

namespace polder::testing {

using namespace std::chrono_literals;  // NOLINT(google-build-using-namespace)

/// More processors than a small machine has cores, so that workers are pre-empted at awkward moments.
inline const RuntimeOptions several_processors{.processors = 3};

/// Nothing runs in parallel, and the monitor does not step in, so the order of fibers is the scheduler's own.
inline const RuntimeOptions one_thread{.one_thread = true};

/// Simulates `check` with each of `--seeds N` seeds, or 100, and names the first one that fails.
void for_each_seed(const std::function<void(Simulation&)>& check, SimulationOptions options = {});

/// A new, empty directory. Its name ends without a slash.
std::string scratch_directory();

/// A client's end of a new connection to the listener. Where the host cannot dial, a relay outside makes it.
TcpStream connect_to(const TcpListener& listener);

/// The dialled end, then the accepted one.
std::pair<TcpStream, TcpStream> tcp_pair();

Result<> echo(TcpStream peer);

/// Whether the test can go on. Where the host lacks the capability, it checks that `attempt` says so.
template <class Attempt>
bool has(Capability capability, Attempt attempt) {
  if (supports(capability)) return true;
  EXPECT_TRUE(fails_with(attempt(), Errc::not_supported, "these targets have it: linux"));
  return false;
}

bool can_dial();
bool has_threads();

/// Whether the machine has `::1`, which containers often lack. Call from a fiber.
bool has_ipv6();

/// Yields until a poll has both begun and ended since the call.
void wait_for_a_poll();

}  // namespace polder::testing

/// A test whose body runs in a fiber, with these `RuntimeOptions`.
#define FIBER_TEST_WITH(options, suite, name)                     \
  void suite##_##name##_body();                                   \
  TEST(suite, name) { run_test(suite##_##name##_body, options); } \
  void suite##_##name##_body()

#define FIBER_TEST(suite, name) FIBER_TEST_WITH(several_processors, suite, name)
