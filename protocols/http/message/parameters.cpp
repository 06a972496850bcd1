#include "http/message/parameters.hpp"

#include "support/text.hpp"

namespace polder::http::detail {

using namespace support;

namespace {

// Browsers never escape with a backslash, so a file's name may hold one, or end in one. Other clients put one before a
// quote. So it is an escape only before a quote that cannot be the last.
std::string take_quoted(std::string_view& rest) {
  std::string text;
  for (rest.remove_prefix(1); !rest.empty() && rest.front() != '"'; rest.remove_prefix(1)) {
    if (rest.starts_with("\\\"")) {
      const std::size_t next = rest.find_first_not_of(" \t", 2);
      if (next != std::string_view::npos && rest[next] != ';') rest.remove_prefix(1);
    }
    text += rest.front();
  }
  take_until(rest, ';');
  return text;
}

}  // namespace

std::string without_parameters(std::string_view value) { return lower_case(trim(take_until(value, ';'))); }

std::optional<std::string> find_parameter(std::string_view value, std::string_view name) {
  for (take_until(value, ';'); !value.empty();) {
    const std::size_t end = std::min(value.find_first_of("=;"), value.size() - 1);
    const bool is_wanted = equals_ignoring_case(trim(value.substr(0, end)), name);
    const bool has_text = value[end] == '=';
    value = trim(value.substr(end + 1));
    if (!has_text) continue;
    std::string text = value.starts_with('"') ? take_quoted(value) : std::string(trim(take_until(value, ';')));
    if (is_wanted) return text;
  }
  return std::nullopt;
}

}  // namespace polder::http::detail
