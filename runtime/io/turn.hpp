// The steps that every public call on a handle shares.
#pragma once

#include <optional>
#include <string_view>

#include "runtime/contract/backend.hpp"
#include "runtime/scheduler/scheduler.hpp"
#include "runtime/scheduler/worker.hpp"

namespace polder::detail {

/// The backend of the calling fiber's runtime. Fails with `not_in_fiber` or `cancelled`.
Result<Backend*> current_backend();

/// `error`, described as `operation` on the peer, if there is one.
std::unexpected<Error> fail_on(const std::optional<Address>& peer, std::string_view operation, const Error& error);

/// Calls `call(*handle)` with the lane's turn held, and names the operation in any error.
///
/// Another fiber may destroy the handle as soon as the turn is free, so nothing touches it after that.
template <class Call>
auto with_turn(Handle* handle, Lane lane, std::string_view operation, Call call) -> decltype(call(*handle)) {
  if (!handle) return fail_during(operation, Errc::closed);
  Fiber* fiber = nullptr;
  const std::optional<Address> peer = handle->peer;
  if (lane != Lane::control) {
    fiber = current_fiber();
    if (!fiber) return fail_on(peer, operation, Error(Errc::not_in_fiber));
    if (&fiber->scheduler().backend() != &handle->backend()) {
      return fail_on(peer, operation,
                     Error(Errc::invalid_argument, "it belongs to another runtime, or an earlier run"));
    }
  }
  PollDesc& desc = handle->desc();
  Status status = desc.take_turn(lane);
  if (!status) return fail_on(peer, operation, Error(status.error()));

  struct EndTurn {
    PollDesc& desc;
    Lane lane;
    ~EndTurn() { desc.end_turn(lane); }
  } const end_turn{desc, lane};

  if (fiber) status = fiber->checkpoint();
  if (!status) return fail_on(peer, operation, Error(status.error()));
  auto result = call(*handle);
  if (!result) result = fail_on(peer, operation, result.error());
  return result;
}

/// Calls `open(backend)`, and names the operation and its subject in any error.
template <class Open>
auto with_backend(std::string_view operation, std::string_view subject, Open open)
    -> decltype(open(std::declval<Backend&>())) {
  const Result<Backend*> backend = current_backend();
  if (!backend) return fail(backend.error().during(operation, subject));
  auto result = open(**backend);
  if (!result) result = fail(result.error().during(operation, subject));
  return result;
}

inline void set_deadline(Handle* handle, Lane lane, Deadline deadline) {
  if (handle) handle->desc().set_deadline(lane, deadline);
}

inline void close_handle(Handle* handle) {
  if (handle) handle->close();
}

}  // namespace polder::detail
