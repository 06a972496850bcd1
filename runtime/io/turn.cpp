#include "runtime/io/turn.hpp"

namespace polder::detail {

Result<Backend*> current_backend() {
  Fiber* fiber = current_fiber();
  if (!fiber) return fail(Errc::not_in_fiber);
  if (const Status status = fiber->checkpoint(); !status) return fail(status.error());
  return &fiber->scheduler().backend();
}

bool Turn::take() {
  const auto holds = [this](Status status) { return static_cast<bool>(status_ = status); };
  if (!handle_) return holds(Errc::closed);
  peer_ = handle_->peer;
  Fiber* fiber = lane_ == Lane::control ? nullptr : current_fiber();
  if (lane_ != Lane::control) {
    if (!fiber) return holds(Errc::not_in_fiber);
    if (&fiber->scheduler().backend() != &handle_->backend()) return holds(Errc::invalid_argument);
  }
  is_held_ = holds(handle_->desc().take_turn(lane_));
  return is_held_ && (!fiber || holds(fiber->checkpoint()));
}

std::unexpected<Error> Turn::refusal() const {
  const bool is_foreign = status_.error() == Errc::invalid_argument;
  return fail(status_.error(), is_foreign ? "it belongs to another runtime, or an earlier run" : "");
}

void Turn::describe(Error& error) const { error = error.during(operation_, peer_ ? peer_->to_string() : ""); }

}  // namespace polder::detail
