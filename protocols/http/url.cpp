#include <polder/address.hpp>
#include <polder/http/url.hpp>

#include "http/decoding.hpp"
#include "support/text.hpp"

namespace polder::http {

using namespace support;

namespace {

constexpr std::size_t longest_url = 65536;

std::unexpected<Error> malformed(std::string_view cause) {
  return fail(Error(Errc::invalid_argument, cause).during("URL"));
}

std::string encode_all_but(std::string_view kept, std::string_view text) {
  constexpr std::string_view digits = "0123456789ABCDEF";
  std::string encoded;
  for (const char letter : text) {
    const auto byte = static_cast<unsigned char>(letter);
    if (is_letter(letter) || is_digit(letter) || kept.contains(letter)) {
      encoded += letter;
    } else {
      encoded += {'%', digits[byte / 16U], digits[byte % 16U]};
    }
  }
  return encoded;
}

// `text` starts with a slash, or has no path.
std::string make_target(std::string_view text) {
  std::string_view path = text.substr(0, text.find('?'));
  const std::string_view query = text.substr(path.size());
  std::string target;
  while (!path.empty()) {
    const std::string_view segment = path.substr(0, path.find('/', 1));
    path.remove_prefix(segment.size());
    if (segment == "/.." && !target.empty()) target.resize(target.rfind('/'));
    if (segment != "/." && segment != "/..") {
      target += segment;
    } else if (path.empty()) {
      target += '/';
    }
  }
  if (target.empty()) target = "/";
  return encode_all_but("-._~!$&'()*+,;=:@/?%[]", target.append(query));
}

Result<std::string_view> without_fragment(std::string_view text) {
  if (text.size() > longest_url) return malformed("it is longer than 64 KiB");
  text = trim(text, " \t\r\n");
  if (std::ranges::any_of(text, is_control)) return malformed("it holds a control character");
  return text.substr(0, text.find('#'));
}

Result<> read_authority(std::string_view authority, Url& url) {
  if (authority.contains('@')) return malformed("a name and password belong in an Authorization header");
  const bool is_ipv6 = authority.starts_with('[');
  url.host = authority.substr(0, is_ipv6 ? authority.find(']') + 1 : authority.find(':'));
  std::ranges::transform(url.host, url.host.begin(), to_lower);
  if (is_ipv6 ? !Address::parse(url.host + ":0") : !is_made_of(url.host, "-._")) {
    return malformed("its host must be an ASCII name, an IPv4 address, or an IPv6 address in brackets");
  }
  const std::string_view rest = authority.substr(url.host.size());
  std::uint64_t port = url.is_secure ? 443 : 80;
  if (!rest.empty() && rest != ":") port = rest.starts_with(':') ? parse_unsigned(rest.substr(1)).value_or(0) : 0;
  if (port == 0 || port > 65535) return malformed("its port must be a number from 1 to 65535");
  url.port = static_cast<std::uint16_t>(port);
  return {};
}

std::string decode_form_text(std::string_view text) {
  std::string spaced(text);
  std::ranges::replace(spaced, '+', ' ');
  std::string decoded;
  detail::append_decoded(decoded, spaced);
  return decoded;
}

}  // namespace

Result<Url> Url::parse(std::string_view text) {
  POLDER_TRY_ASSIGN(text, without_fragment(text));
  const std::string_view scheme = take_until(text, ':');
  const auto is = [scheme](std::string_view name) { return equals_ignoring_case(scheme, name); };
  Url url;
  url.is_secure = is("https") || is("wss");
  if (!(url.is_secure || is("http") || is("ws")) || !text.starts_with("//")) {
    return malformed("it must start with http://, https://, ws:// or wss://");
  }
  text.remove_prefix(2);
  const std::string_view authority = text.substr(0, text.find_first_of("/?"));
  POLDER_TRY(read_authority(authority, url));
  url.target = make_target(text.substr(authority.size()));
  return url;
}

Result<Url> Url::resolve(std::string_view reference) const {
  POLDER_TRY_ASSIGN(reference, without_fragment(reference));
  if (reference.substr(0, reference.find_first_of("/?")).contains(':')) return parse(reference);
  if (reference.starts_with("//")) return parse((is_secure ? "https:" : "http:") + std::string(reference));
  if (reference.empty()) return *this;
  std::string base = reference.starts_with('/') ? "" : target.substr(0, target.find('?'));
  if (!reference.starts_with('?')) base.resize(base.rfind('/') + 1);
  return Url{is_secure, host, port, make_target(base.append(reference))};
}

std::string Url::authority() const { return port == (is_secure ? 443 : 80) ? host : host + ":" + std::to_string(port); }

std::string Url::origin() const { return (is_secure ? "https://" : "http://") + authority(); }

bool detail::append_decoded(std::string& into, std::string_view text) {
  for (bool is_well_formed = true;;) {
    const bool has_escape = text.contains('%');
    into += take_until(text, '%');
    if (!has_escape) return is_well_formed;
    const auto byte = text.size() >= 2 ? parse_unsigned(text.substr(0, 2), 16) : std::nullopt;
    into += byte ? static_cast<char>(*byte) : '%';
    text.remove_prefix(byte ? 2 : 0);
    if (!byte) is_well_formed = false;
  }
}

std::string percent_encode(std::string_view text) { return encode_all_but("-._~", text); }

std::optional<std::string> percent_decode(std::string_view text) {
  std::string decoded;
  if (!detail::append_decoded(decoded, text)) return std::nullopt;
  return decoded;
}

std::optional<std::string> find_in_query(std::string_view query, std::string_view name) {
  while (!query.empty()) {
    std::string_view pair = take_until(query, '&');
    if (decode_form_text(take_until(pair, '=')) == name) return decode_form_text(pair);
  }
  return std::nullopt;
}

}  // namespace polder::http
