#pragma once

#include <array>
#include <atomic>
#include <functional>
#include <optional>
#include <polder/catching.hpp>
#include <polder/group.hpp>
#include <ranges>

namespace polder {

/// Runs each of the functions in a fiber of its own, and gives the result of the first to succeed, once the rest have
/// been cancelled and have ended. If all fail, it gives the earliest failure. With none it is `invalid_argument`.
template <std::ranges::forward_range Bodies>
[[nodiscard]] auto first_success(Bodies&& bodies, const FiberOptions& options = {},
                                 std::source_location where = std::source_location::current()) {
  using Outcome = Result<ValueOf<std::ranges::range_reference_t<Bodies>>>;
  std::optional<Outcome> success;
  std::optional<Error> failure;
  std::atomic<bool> has_success = false;
  std::atomic<bool> has_failure = false;
  Group rivals;
  for (auto body = std::ranges::begin(bodies); body != std::ranges::end(bodies); ++body) {
    const auto compete = [&, body] {
      Outcome outcome = catching(*body);
      if (!outcome && !has_failure.exchange(true)) failure = outcome.error();
      if (!outcome || has_success.exchange(true)) return;
      success.emplace(std::move(outcome));
      rivals.cancel();
    };
    if (const Result<> started = rivals.spawn(compete, options, where); !started) return Outcome(fail(started.error()));
  }
  const Result<> joined = rivals.join();
  if (success) return *std::move(success);
  if (!joined) return Outcome(fail(joined.error()));
  return Outcome(failure ? fail(*failure) : fail(Errc::invalid_argument, "first_success: there is nothing to run"));
}

/// The same for functions of different types, which give the same type of result.
template <std::invocable First, std::invocable... Others>
[[nodiscard]] auto first_success(First first, Others... others) {
  using Body = std::function<Result<ValueOf<First&>>()>;
  return first_success(std::array{Body([&] { return detail::invoke_to_result(first); }),
                                  Body([&] { return detail::invoke_to_result(others); })...});
}

}  // namespace polder
