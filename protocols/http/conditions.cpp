#include "http/conditions.hpp"

#include "http/dates.hpp"
#include "support/text.hpp"

namespace polder::http::detail {

using namespace support;

namespace {

// A position too large for 64 bits is still past the end of every file.
std::optional<std::uint64_t> parse_position(std::string_view text) {
  if (text.empty() || !std::ranges::all_of(text, is_digit)) return std::nullopt;
  return parse_unsigned(text).value_or(UINT64_MAX);
}

bool lists_tag(const Headers& request, std::string_view name, std::string_view tag, bool allows_weak) {
  return request.has_token(name, "*") || request.has_token(name, tag) ||
         (allows_weak && request.has_token(name, "W/" + std::string(tag)));
}

std::optional<std::chrono::sys_seconds> date_in(const Headers& request, std::string_view name) {
  const auto text = request.get(name);
  return text ? parse_date(*text) : std::nullopt;
}

}  // namespace

Selection select_range(std::string_view range, std::uint64_t size) {
  const Selection whole{200, 0, size};
  if (!equals_ignoring_case(take_until(range, '='), "bytes") || !range.contains('-')) return whole;
  range = trim(range, " \t,");
  const std::string_view first_text = take_until(range, '-');
  const auto first = parse_position(first_text);
  const auto last = parse_position(range);
  if (first_text.empty() && last) {
    const std::uint64_t length = std::min(*last, size);
    if (*last == 0) return {416};
    return size == 0 ? whole : Selection{206, size - length, length};
  }
  if (!first || (!range.empty() && (!last || *last < *first))) return whole;
  if (*first >= size) return {416};
  return {206, *first, std::min(last.value_or(UINT64_MAX), size - 1) - *first + 1};
}

Selection select_part(const Headers& request, bool allows_range, std::uint64_t size, std::string_view tag,
                      std::chrono::sys_seconds modified) {
  if (request.get("If-Match") ? !lists_tag(request, "If-Match", tag, false)
                              : date_in(request, "If-Unmodified-Since").value_or(modified) < modified) {
    return {412};
  }
  if (request.get("If-None-Match") ? lists_tag(request, "If-None-Match", tag, true)
                                   : date_in(request, "If-Modified-Since") >= modified) {
    return {304};
  }
  const auto range = allows_range ? request.get("Range") : std::nullopt;
  if (!range) return {200, 0, size};
  const bool is_current = request.get("If-Range").value_or(tag) == tag || date_in(request, "If-Range") == modified;
  return is_current ? select_range(*range, size) : Selection{200, 0, size};
}

}  // namespace polder::http::detail
