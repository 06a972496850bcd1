#pragma once

#include <polder/serve.hpp>

#include "http/server/service.hpp"

namespace polder::http::detail {

/// The server's end of an HTTP/2 connection. Its first `run` begins with the bytes that were already read.
std::unique_ptr<ResumableConnection> open_http2(Service& service, Stream& transport, const Caller& caller,
                                                Bytes already_read);

}  // namespace polder::http::detail
