#pragma once

#include <array>
#include <polder/detail/channel_core.hpp>
#include <polder/detail/invoke.hpp>

namespace polder {

namespace detail {

template <class Handler>
struct DeadlineCase {
  Deadline deadline;
  Handler handler;
  bool competes = false;

  Transfer describe() {
    Transfer transfer;
    transfer.competes = competes;
    transfer.deadline = deadline;
    return transfer;
  }
  Result<> handle(bool /*served*/) { return invoke_for_error(handler); }
};

}  // namespace detail

/// A case for `select` that is taken if no other is by the deadline. With a deadline of `0s` it is
/// Go's `default`.
template <class Handler>
auto on_deadline(Deadline deadline, Handler handler) {
  return detail::DeadlineCase<Handler>{deadline, std::move(handler)};
}

/// Waits until one case can go ahead, does that one alone, and calls its handler. Among channels
/// that are ready together, each is as likely as another. Returns the handler's error, if it returns
/// one, or `cancelled`.
///
///     POLDER_TRY(polder::select(
///         jobs.on_receive([](polder::Result<Job> job) { ... }),
///         polder::on_deadline(5s, [] { ... })));
template <class... Cases>
  requires(sizeof...(Cases) > 0)
Result<> select(Cases... cases) {
  std::array<detail::Transfer, sizeof...(Cases)> transfers{cases.describe()...};
  std::array<detail::Transfer*, 2 * sizeof...(Cases)> scratch{};
  POLDER_TRY_ASSIGN(const std::size_t chosen, detail::ChannelCore::select(transfers, scratch));
  Result<> result;
  std::size_t index = 0;
  ((index++ == chosen ? void(result = cases.handle(transfers[chosen].served)) : void()), ...);
  return result;
}

}  // namespace polder
