#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace polder::http::detail {

/// Appends `text` with its percent escapes undone. Keeps a malformed one as it is, and then gives false.
bool append_decoded(std::string& into, std::string_view text);

/// As that, and `+` is a space.
std::string decode_form_text(std::string_view text);

/// As `find_in_query`, and leaves in `query` what follows that field.
std::optional<std::string> take_from_query(std::string_view& query, std::string_view name);

}  // namespace polder::http::detail
