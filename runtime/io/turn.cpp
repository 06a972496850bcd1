#include "runtime/io/turn.hpp"

namespace polder::detail {

Result<Backend*> current_backend() {
  Fiber* fiber = current_fiber();
  if (!fiber) return fail(Errc::not_in_fiber);
  if (const Status status = fiber->checkpoint(); !status) return fail(status.error());
  return &fiber->scheduler().backend();
}

std::unexpected<Error> fail_on(const std::optional<Address>& peer, std::string_view operation, const Error& error) {
  return fail(error.during(operation, peer ? peer->to_string() : ""));
}

}  // namespace polder::detail
