#include "runtime/net/endpoint.hpp"

#include <algorithm>
#include <array>

#include "runtime/base/text.hpp"
#include "runtime/contract/platform.hpp"

namespace polder::detail {

namespace {

constexpr auto npos = std::string_view::npos;
constexpr std::size_t longest_host_name = 254;  // RFC 1035's 253, and a final dot.

std::unexpected<Error> malformed(std::string_view reason) { return fail(Errc::invalid_argument, reason); }

// Leading zeros are refused, since some libraries read them as octal.
std::optional<std::array<std::uint8_t, 4>> parse_ipv4(std::string_view text) {
  std::array<std::uint8_t, 4> ip{};
  for (std::size_t index = 0; index < ip.size(); ++index) {
    const std::size_t dot = text.find('.');
    if ((dot == npos) != (index == ip.size() - 1)) return std::nullopt;
    const std::string_view part = text.substr(0, dot);
    const auto number = parse_number<std::uint8_t>(part);
    if (!number || (part.size() > 1 && part.front() == '0')) return std::nullopt;
    ip[index] = *number;
    text.remove_prefix(dot + 1);
  }
  return ip;
}

// Reads the groups on one side of `::` into `bytes`, and returns how many it filled.
std::optional<std::size_t> parse_groups(std::string_view text, bool may_end_in_ipv4,
                                        std::array<std::uint8_t, 16>& bytes) {
  if (text.empty()) return 0;
  for (std::size_t count = 0; count < bytes.size();) {
    const std::size_t colon = text.find(':');
    const std::string_view group = text.substr(0, colon);
    if (const auto ipv4 = parse_ipv4(group); ipv4 && colon == npos && may_end_in_ipv4 && count <= 12) {
      std::ranges::copy(*ipv4, std::span(bytes).subspan(count).begin());
      return count + 4;
    }
    const auto number = parse_number<std::uint16_t>(group, 16);
    if (!number || group.size() > 4) break;
    bytes[count++] = static_cast<std::uint8_t>(*number >> 8U);
    bytes[count++] = static_cast<std::uint8_t>(*number);
    if (colon == npos) return count;
    text.remove_prefix(colon + 1);
  }
  return std::nullopt;
}

std::optional<std::array<std::uint8_t, 16>> parse_ipv6(std::string_view text) {
  std::array<std::uint8_t, 16> ip{};
  const std::size_t gap = text.find("::");
  const auto head = parse_groups(text.substr(0, gap), gap == npos, ip);
  if (gap == npos) return head == ip.size() ? std::optional(ip) : std::nullopt;

  std::array<std::uint8_t, 16> end{};
  const auto tail = parse_groups(text.substr(gap + 2), true, end);
  if (!head || !tail || *head + *tail >= ip.size()) return std::nullopt;
  std::ranges::copy(std::span(end).first(*tail), std::span(ip).last(*tail).begin());
  return ip;
}

std::optional<std::uint32_t> find_interface(std::string_view name) {
  return name.contains('\0') ? std::nullopt : platform::find_interface(std::string(name));
}

Result<Address> parse_bracketed(std::string_view host, std::uint16_t port) {
  const std::size_t percent = host.find('%');
  const auto ip = parse_ipv6(host.substr(0, percent));
  if (!ip) return malformed("what is in brackets is not an IPv6 address");
  if (percent == npos) return Address(*ip, port);
  const std::string_view zone = host.substr(percent + 1);
  std::optional<std::uint32_t> scope = parse_number<std::uint32_t>(zone);
  if (!scope) scope = find_interface(zone);
  if (!scope && zone.starts_with("25")) scope = find_interface(zone.substr(2));  // A URL writes the sign as `%25`.
  if (!scope) return malformed("the zone after % must be an interface's number, or the name of one that this host has");
  return Address(*ip, port, *scope);
}

std::string in_lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return lower;
}

// The names are IANA's. A list of its own reads the same on every host, and in a container with no /etc/services.
std::optional<std::uint16_t> parse_port(std::string_view text) {
  using Service = std::pair<std::string_view, std::uint16_t>;
  static constexpr std::array services = std::to_array<Service>({
      {"ftp", 21},     {"ssh", 22},          {"telnet", 23}, {"smtp", 25},    {"domain", 53},     {"http", 80},
      {"pop3", 110},   {"ntp", 123},         {"imap", 143},  {"ldap", 389},   {"https", 443},     {"submissions", 465},
      {"syslog", 514}, {"submission", 587},  {"ldaps", 636}, {"imaps", 993},  {"pop3s", 995},     {"mqtt", 1883},
      {"mysql", 3306}, {"postgresql", 5432}, {"amqp", 5672}, {"redis", 6379}, {"http-alt", 8080},
  });
  if (const auto number = parse_number<std::uint16_t>(text)) return number;
  const std::string name = in_lower_case(text);
  const auto service = std::ranges::find(services, std::string_view(name), &Service::first);
  return service == services.end() ? std::nullopt : std::optional(service->second);
}

Result<std::string> parse_name(std::string_view host) {
  if (host.size() > longest_host_name) return malformed("the host name is longer than 253 characters");
  std::string name = in_lower_case(host);
  if (name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-._") != npos) {
    return malformed("a host name has only letters, digits, '-', '_' and '.'");
  }
  if (name.starts_with('.') || name.find("..") != npos) return malformed("the host name has an empty label");

  // A resolver would take `127.1` or `0x7f000001` for an address, and no real name ends in a number.
  std::string_view last = name;
  if (last.ends_with('.')) last.remove_suffix(1);
  last.remove_prefix(last.rfind('.') + 1);
  const bool is_hex = last.starts_with("0x") && last.find_first_not_of("0123456789abcdef", 2) == npos;
  if (is_hex || last.find_first_not_of("0123456789") == npos) {
    return malformed("an IPv4 address is four numbers from 0 to 255, without leading zeros");
  }
  return name;
}

}  // namespace

Result<Endpoint> parse_endpoint(std::string_view text) {
  text = trim(text);
  if (text.find("://") != npos) return malformed("expected HOST:PORT, not a URL");
  const std::size_t colon = text.rfind(':');
  if (colon == npos || text.ends_with(']')) return malformed("the port is missing; expected HOST:PORT");
  const std::string_view host = text.substr(0, colon);
  const bool is_bracketed = host.starts_with('[') && host.ends_with(']');
  if (!is_bracketed && host.find(':') != npos) return malformed("an IPv6 address needs brackets, as in [::1]:80");
  const auto port = parse_port(text.substr(colon + 1));
  if (!port) return malformed("the port must be a number from 0 to 65535, or a well-known name such as https");

  Endpoint endpoint;
  endpoint.port = *port;
  if (is_bracketed) {
    POLDER_TRY_ASSIGN(endpoint.address, parse_bracketed(host.substr(1, host.size() - 2), *port));
  } else if (const auto ipv4 = parse_ipv4(host)) {
    endpoint.address = Address(*ipv4, *port);
  } else if (!host.empty() && host != "*") {
    POLDER_TRY_ASSIGN(endpoint.name, parse_name(host));
  }
  return endpoint;
}

}  // namespace polder::detail
