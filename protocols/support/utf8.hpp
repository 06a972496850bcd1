// The well-formed sequences of RFC 3629.
#pragma once

#include <string_view>

namespace polder::support {

/// Whether more bytes could still make it valid. The first `checked` have passed an earlier call.
[[nodiscard]] bool starts_as_utf8(std::string_view text, std::size_t checked = 0);

/// For text that has passed that: whether its last character is whole.
[[nodiscard]] bool ends_as_utf8(std::string_view text);

[[nodiscard]] inline bool is_utf8(std::string_view text) { return starts_as_utf8(text) && ends_as_utf8(text); }

}  // namespace polder::support
