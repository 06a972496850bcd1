#include "websocket/extensions.hpp"

#include <set>

#include "support/text.hpp"

namespace polder::websocket::detail {

using namespace support;

namespace {

struct Parameters {
  std::set<std::string> names;
  std::uint64_t server_window_bits = 15;
};

// Gives nothing for another extension, and for a parameter that is unknown, repeated or out of range.
std::optional<Parameters> parse_deflate(std::string_view item) {
  if (!equals_ignoring_case(trim(take_until(item, ';')), "permessage-deflate")) return std::nullopt;
  Parameters found;
  while (!trim(item).empty()) {
    std::string_view value = take_until(item, ';');
    const bool has_value = value.contains('=');
    const std::string name = lower_case(trim(take_until(value, '=')));
    const std::uint64_t bits = parse_unsigned(trim(value, " \t\"")).value_or(0);
    const bool is_right =
        has_value
            ? is_one_of(name, {"server_max_window_bits", "client_max_window_bits"}) && bits >= 8 && bits <= 15
            : is_one_of(name, {"server_no_context_takeover", "client_no_context_takeover", "client_max_window_bits"});
    if (!is_right || !found.names.insert(name).second) return std::nullopt;
    if (name == "server_max_window_bits") found.server_window_bits = bits;
  }
  return found;
}

}  // namespace

std::optional<Deflate> accept_deflate(const http::Headers& request) {
  for (std::string_view offers : request.get_all("Sec-WebSocket-Extensions")) {
    while (!offers.empty()) {
      const std::optional<Parameters> offer = parse_deflate(take_until(offers, ','));
      if (!offer) continue;
      Deflate agreed{std::string(deflate_offer), static_cast<int>(offer->server_window_bits)};
      if (offer->names.contains("server_max_window_bits"))
        agreed.answer += "; server_max_window_bits=" + std::to_string(agreed.window_bits);
      return agreed;
    }
  }
  return std::nullopt;
}

bool agrees_to_offer(std::string_view answer) {
  const std::optional<Parameters> given = parse_deflate(answer);
  return given && given->names.contains("server_no_context_takeover") &&
         !given->names.contains("client_max_window_bits");
}

}  // namespace polder::websocket::detail
