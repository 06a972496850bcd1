// The steps that every public call on a handle shares.
#pragma once

#include <optional>
#include <polder/allocating.hpp>
#include <string_view>

#include "runtime/io/held_turn.hpp"
#include "runtime/io/network.hpp"
#include "runtime/scheduler/scheduler.hpp"
#include "runtime/scheduler/worker.hpp"

namespace polder::detail {

/// The backend of the calling fiber's runtime. Fails with `not_in_fiber` or `cancelled`.
Result<Network*> current_network();

/// One call's hold on a lane of a handle.
///
/// Another fiber may destroy the handle as soon as the turn is free, so nothing touches it after that.
class Turn {
 public:
  Turn(Handle* handle, Lane lane, std::string_view operation) : handle_(handle), lane_(lane), operation_(operation) {}

  /// Waits for the lane, and checks that the call may start. If not, `refusal` says why.
  bool take();
  [[nodiscard]] std::unexpected<Error> refusal() const;

  /// Names the operation and the peer in the error.
  void describe(Error& error) const;

 private:
  bool refuse(Errc reason);

  Handle* handle_;
  Lane lane_;
  Status status_;
  std::string_view operation_;
  std::optional<HeldTurn> held_;
  std::optional<Address> peer_;  // A copy for when the turn is not had.
};

/// Calls `call(*handle)` with the lane's turn held, and names the operation in any error.
template <class Kind, class Call>
auto with_turn(Kind* handle, Lane lane, std::string_view operation, Call call) -> decltype(call(*handle)) {
  using Outcome = decltype(call(*handle));
  Turn turn(handle, lane, operation);
  Outcome result = turn.take() ? allocating([&] { return call(*handle); }) : Outcome(turn.refusal());
  if (!result) turn.describe(result.error());
  return result;
}

/// Calls `open(backend)`, and names the operation and its subject in any error.
template <class Open>
auto with_network(std::string_view operation, std::string_view subject, Open open)
    -> decltype(open(std::declval<Network&>())) {
  const Result<Network*> network = current_network();
  if (!network) return fail(network.error().during(operation, subject));
  auto result = allocating([&] { return open(**network); });
  if (!result) result.error() = result.error().during(operation, subject);
  return result;
}

inline void set_deadline(Handle* handle, Lane lane, Deadline deadline) {
  if (handle) handle->desc().set_deadline(lane, deadline);
}

inline Result<std::intptr_t> native_handle_of(Handle* handle) {
  return with_turn(handle, Lane::control, "native_handle", [](Handle& open) { return open.native_handle(); });
}

inline void close_handle(Handle* handle) {
  if (handle) handle->close();
}

}  // namespace polder::detail
