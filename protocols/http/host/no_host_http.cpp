#include "http/host/host_http.hpp"

namespace polder::http::detail {

std::optional<Result<>> serve_for_host(Listener& /*listener*/, Service& /*service*/) { return std::nullopt; }

bool sends_through_host(const ClientOptions& /*options*/) { return false; }

Result<std::unique_ptr<Transfer>> start_transfer_by_host(const Url& /*url*/, const ClientOptions& /*options*/) {
  return fail(Errc::not_supported);
}

}  // namespace polder::http::detail
