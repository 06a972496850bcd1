// gRPC's header fields: the status, the timeout and metadata.
#pragma once

#include <polder/grpc/common.hpp>
#include <polder/http/headers.hpp>
#include <polder/time.hpp>

namespace polder::grpc::detail {

/// Whether the error was made from a `Code`.
[[nodiscard]] bool has_code(const Error& error);

void add_status(http::Headers& fields, Code code, std::string_view message);
/// What `grpc-status` and `grpc-message` say. The first must be there.
[[nodiscard]] Result<> status_in(const http::Headers& fields);

/// Rounded up, so that the caller's own deadline comes first.
[[nodiscard]] std::string format_timeout(Duration timeout);
[[nodiscard]] std::optional<Duration> parse_timeout(std::string_view text);

[[nodiscard]] Result<> add_metadata(http::Headers& fields, const Metadata& metadata);
/// Leaves out the fields of gRPC and of HTTP themselves.
[[nodiscard]] Result<Metadata> metadata_in(const http::Headers& fields);

}  // namespace polder::grpc::detail
