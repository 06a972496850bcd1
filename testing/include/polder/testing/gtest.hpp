// GoogleTest helpers for code that runs in fibers.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <ostream>
#include <polder/fiber.hpp>
#include <polder/format.hpp>
#include <polder/inspect.hpp>
#include <polder/runtime.hpp>
#include <source_location>
#include <string>
#include <string_view>

namespace polder::testing {

/// The value of a step that a test cannot go on without. On an error, says where and ends the program.
template <class T>
T must(Result<T> result, std::source_location where = std::source_location::current()) {
  if (!result) {
    std::fprintf(stderr, "%s:%u: %s\n", where.file_name(), static_cast<unsigned>(where.line()),
                 result.error().message().c_str());
    std::abort();
  }
  if constexpr (!std::is_void_v<T>) return *std::move(result);
}

/// For `EXPECT_TRUE`: whether the result is an error with this code, and with `words` in its message.
template <class T>
::testing::AssertionResult fails_with(const Result<T>& result, Errc code, std::string_view words = {}) {
  if (result) return ::testing::AssertionFailure() << "it succeeded";
  const std::string message = result.error().message();
  if (result.error() == code && message.find(words) != std::string::npos) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << "it failed with " << Error(result.error().code()).message() << " (" << message
                                       << ")";
}

/// Runs a test's body as the first fiber of a new runtime. A body that still waits after two minutes
/// fails with a dump of the fibers, and is cancelled.
inline void run_test(const std::function<void()>& body, RuntimeOptions options = {}) {
  constexpr std::chrono::minutes patience(2);
  options.stack_size = std::max(options.stack_size, std::size_t{256} * 1024);  // GoogleTest's frames are large.
  must(Runtime(std::move(options)).run([&] {
    Task<> test = must(spawn(body, {.name = "test"}));
    const Task<> watchdog = must(spawn(
        [&] {
          if (!sleep(patience)) return;
          ADD_FAILURE() << "the test hangs:\n" << dump_fibers();
          test.cancel();
        },
        {.name = "watchdog"}));
    return test.join();
  }));
}

/// Yields until `is_met()`. For ordering a test by what has happened, where it would otherwise sleep.
template <class Predicate>
void wait_until(Predicate is_met) {
  while (!is_met()) must(yield());
}

/// Waits until `count` fibers of this name are parked.
inline void wait_until_parked(std::string_view name, std::ptrdiff_t count = 1) {
  wait_until([&] {
    return std::ranges::count_if(list_fibers(), [&](const FiberInfo& fiber) {
             return fiber.name == name && fiber.state != "running" && fiber.state != "ready";
           }) >= count;
  });
}

/// Spawns `body`, and returns once it has parked. One such fiber of each name at a time.
template <class Body>
auto spawn_parked(Body body, std::string_view name = "parked") {
  auto task = must(spawn(std::move(body), {.name = name}));
  wait_until_parked(name);
  return task;
}

/// Bytes in which a gap, a repeat or a swap shows.
inline std::string pattern(std::size_t size, unsigned seed = 1) {
  std::string bytes(size, '\0');
  for (char& byte : bytes) {
    seed = seed * 1664525 + 1013904223;
    byte = static_cast<char>(seed >> 24U);
  }
  return bytes;
}

}  // namespace polder::testing
