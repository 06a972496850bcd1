#pragma once

#include <charconv>
#include <optional>
#include <string_view>

namespace polder::detail {

/// `text` without the blanks and line endings that settings pick up from files and terminals.
inline std::string_view trim(std::string_view text) {
  constexpr std::string_view blanks = " \t\r\n";
  const std::size_t first = text.find_first_not_of(blanks);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(blanks) + 1 - first);
}

/// The number, if `text` is one that fits and nothing else.
template <class Number>
std::optional<Number> parse_number(std::string_view text, int base = 10) {
  Number number{};
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, number, base);  // NOLINT(*-stringview-data-usage)
  if (error != std::errc{} || stop != end) return std::nullopt;
  return number;
}

}  // namespace polder::detail
