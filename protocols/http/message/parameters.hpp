// Fields such as `Content-Type`, whose value has parameters after semicolons.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace polder::http::detail {

/// What comes before the parameters, in lower case.
[[nodiscard]] std::string without_parameters(std::string_view value);

/// The first of that name, in any case, without its quotes.
[[nodiscard]] std::optional<std::string> find_parameter(std::string_view value, std::string_view name);

}  // namespace polder::http::detail
