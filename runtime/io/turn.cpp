#include "runtime/io/turn.hpp"

namespace polder::detail {

Result<Network*> current_network() {
  Fiber* fiber = current_fiber();
  if (!fiber) return fail(Errc::not_in_fiber);
  if (const Status status = fiber->checkpoint(); !status) return fail(status.error());
  return &fiber->scheduler().network();
}

bool Turn::take() {
  if (!handle_) return refuse(Errc::closed);
  Fiber* fiber = nullptr;
  if (lane_ != Lane::control) {
    fiber = current_fiber();
    if (!fiber) return refuse(Errc::not_in_fiber);
    if (&fiber->scheduler().network() != &handle_->network()) return refuse(Errc::invalid_argument);
  }
  if (!handle_->desc().try_take_turn(lane_)) [[unlikely]] {
    peer_ = handle_->peer;
    status_ = handle_->desc().take_turn(lane_);
    if (!status_) return false;
  }
  held_.emplace(handle_->desc(), lane_);
  if (fiber) status_ = fiber->checkpoint();
  return static_cast<bool>(status_);
}

bool Turn::refuse(Errc reason) {
  if (handle_) peer_ = handle_->peer;
  status_ = reason;
  return false;
}

std::unexpected<Error> Turn::refusal() const {
  const bool is_foreign = status_.error() == Errc::invalid_argument;
  return fail(status_.error(), is_foreign ? "it belongs to another runtime, or an earlier run" : "");
}

void Turn::describe(Error& error) const {
  const std::optional<Address>& peer = held_ ? handle_->peer : peer_;
  const auto subject = allocating([&] { return Result<std::string>(peer ? peer->to_string() : ""); });
  error = error.during(operation_, subject ? *subject : std::string_view());
}

}  // namespace polder::detail
