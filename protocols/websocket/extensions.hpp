// Agreeing on `permessage-deflate`, as RFC 7692 says. Neither side keeps its context from one message to the next.
#pragma once

#include <optional>
#include <polder/http/headers.hpp>
#include <string>

namespace polder::websocket::detail {

inline constexpr std::string_view deflate_offer =
    "permessage-deflate; server_no_context_takeover; client_no_context_takeover";

struct Deflate {
  std::string answer;  ///< For the server's `Sec-WebSocket-Extensions`.
  int window_bits;
};

/// Takes the first of a client's offers that it can.
[[nodiscard]] std::optional<Deflate> accept_deflate(const http::Headers& request);

/// Whether a server has taken `deflate_offer` as it stands.
[[nodiscard]] bool agrees_to_offer(std::string_view answer);

}  // namespace polder::websocket::detail
