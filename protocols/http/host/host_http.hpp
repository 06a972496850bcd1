// For a host that speaks HTTP itself. `wasihttp/` defines these there, and `no_host_http.cpp` everywhere else.
#pragma once

#include <optional>
#include <polder/http/client.hpp>

#include "http/message/transfer.hpp"
#include "http/server/service.hpp"

namespace polder::http::detail {

/// Serves the host's requests, if that is what the listener stands for.
[[nodiscard]] std::optional<Result<>> serve_for_host(Listener& listener, Service& service);

/// Whether a client with these options sends through the host, which then also does TLS.
[[nodiscard]] bool sends_through_host(const ClientOptions& options);

/// Only if so. The options must outlive the transfer.
[[nodiscard]] Result<std::unique_ptr<Transfer>> start_transfer_by_host(const Url& url, const ClientOptions& options);

}  // namespace polder::http::detail
