#pragma once

#include "http/server/service.hpp"

namespace polder::http::detail {

/// Serves one HTTP/2 connection until it ends, with a fiber for each stream.
void serve_http2(Service& service, Stream& transport, const Caller& caller, Bytes already_read);

}  // namespace polder::http::detail
