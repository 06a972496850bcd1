#pragma once

#include <atomic>
#include <optional>
#include <polder/detail/invoke.hpp>

namespace polder {

namespace detail {

/// What the runtime has learnt about one place that makes blocking calls.
struct BlockingSite {
  /// A slow call in place holds up other fibers until the monitor steps in, so this is many.
  static constexpr unsigned probation_after_blocking = 256;

  /// How many more calls must be quick before they run in place.
  std::atomic<unsigned> probation{4};
};

/// Runs `call`. Without a site, it is always taken to be slow.
Result<> run_blocking(BlockingSite* site, Callback call);

template <class Call>
Result<ValueOf<Call&>> blocking_at(BlockingSite* site, Call call) {
  std::optional<Result<ValueOf<Call&>>> result;
  const auto keep_result = [&] { result.emplace(invoke_to_result(call)); };
  POLDER_TRY(run_blocking(site, keep_result));
  return *std::move(result);
}

}  // namespace detail

/// Runs a call that blocks its thread, while the other fibers go on, and returns its result.
///
/// The call goes to one of at most 512 threads, or waits for one. Once a lambda has proved quick it
/// runs in place instead, until it is slow again. So `call` must not count on being in a fiber or on
/// a certain thread. On wasm, which has one thread, it always runs in place.
///
/// Fails with `cancelled` if the fiber is cancelled before the call starts. A call that has started
/// is waited for. An exception becomes the error `exception`.
template <class Call>
Result<detail::ValueOf<Call&>> blocking(Call call) {
  static detail::BlockingSite site;
  return detail::blocking_at(&site, std::move(call));
}

}  // namespace polder
