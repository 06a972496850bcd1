// Between wasi:http's values and Polder's.
#pragma once

#include <polder/http/headers.hpp>
#include <string>

#include "backends/waitables/waitable.hpp"

namespace polder::http::detail {

using HostFields = wasi::Owned<http_own_fields_t, http_fields_drop_own>;

/// Frees what the code holds.
[[nodiscard]] Error from_host(http_error_code_t code);

[[nodiscard]] Result<Headers> from_host(HostFields fields);
/// Leaves out the fields about the connection and the framing, which are the host's, and `Host`.
[[nodiscard]] Result<HostFields> to_host(const Headers& headers, std::optional<std::uint64_t> body_size = {});

[[nodiscard]] std::string method_name(const http_method_t& method);
/// It borrows the name.
[[nodiscard]] http_method_t method_named(std::string_view name);

[[nodiscard]] std::optional<std::uint64_t> declared_size(const Headers& headers);

}  // namespace polder::http::detail
