#include <polder/address.hpp>
#include <polder/allocating.hpp>
#include <polder/http/url.hpp>

#include "http/message/authority.hpp"
#include "http/message/decoding.hpp"
#include "support/base64.hpp"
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

std::string_view host_in(std::string_view authority) {
  return authority.substr(0, authority.starts_with('[') ? authority.find(']') + 1 : authority.find(':'));
}

// RFC 6874 writes a zone after `%25`, and people after `%`.
Result<> read_host(std::string_view host, Url& url) {
  std::string_view zone;
  if (host.starts_with('[') && host.contains('%')) {
    zone = host.substr(host.find('%') + 1);
    zone.remove_suffix(1);
    if (zone.starts_with("25") && zone.size() > 2) zone.remove_prefix(2);
    if (!is_made_of(zone, "-._")) return malformed("its IPv6 zone must be an interface's name or number");
  }
  url.host = detail::without_zone(lower_case(host));
  if (host.starts_with('[') ? !Address::parse(url.host + ":0") : !is_made_of(url.host, "-._")) {
    return malformed("its host must be an ASCII name, an IPv4 address, or an IPv6 address in brackets");
  }
  if (!zone.empty()) url.host.insert(url.host.size() - 1, "%25" + std::string(zone));
  return {};
}

Result<> read_authority(std::string_view authority, Url& url) {
  if (const std::size_t at = authority.rfind('@'); at != std::string_view::npos) {
    // Browsers end the authority at a backslash, and so would see another host.
    if (authority.contains('\\')) return malformed("a backslash in a name or password must be written %5C");
    detail::append_decoded(url.credentials, authority.substr(0, at));
    if (at != 0 && !authority.substr(0, at).contains(':')) url.credentials += ':';
    authority.remove_prefix(at + 1);
  }
  const std::string_view host = host_in(authority);
  POLDER_TRY(read_host(host, url));
  const std::string_view rest = authority.substr(host.size());
  std::uint64_t port = url.is_secure ? 443 : 80;
  if (!rest.empty() && rest != ":") port = rest.starts_with(':') ? parse_unsigned(rest.substr(1)).value_or(0) : 0;
  if (port == 0 || port > 65535) return malformed("its port must be a number from 1 to 65535");
  url.port = static_cast<std::uint16_t>(port);
  return {};
}

std::string_view scheme_of(const Url& url) {
  if (url.is_websocket) return url.is_secure ? "wss:" : "ws:";
  return url.is_secure ? "https:" : "http:";
}

Result<Url> parse_url(std::string_view text) {
  POLDER_TRY_ASSIGN(text, without_fragment(text));
  const std::string_view scheme = take_until(text, ':');
  if (!is_one_of(scheme, {"http", "https", "ws", "wss"}) || !text.starts_with("//")) {
    return malformed("it must start with http://, https://, ws:// or wss://");
  }
  Url url;
  url.is_secure = is_one_of(scheme, {"https", "wss"});
  url.is_websocket = is_one_of(scheme, {"ws", "wss"});
  text.remove_prefix(2);
  const std::string_view authority = text.substr(0, text.find_first_of("/?"));
  POLDER_TRY(read_authority(authority, url));
  url.target = make_target(text.substr(authority.size()));
  return url;
}

Result<Url> resolve_url(Url url, std::string_view reference) {
  POLDER_TRY_ASSIGN(reference, without_fragment(reference));
  if (reference.substr(0, reference.find_first_of("/?")).contains(':')) return parse_url(reference);
  if (reference.starts_with("//")) return parse_url(std::string(scheme_of(url)).append(reference));
  if (reference.empty()) return url;
  std::string base = reference.starts_with('/') ? "" : url.target.substr(0, url.target.find('?'));
  if (!reference.starts_with('?')) base.resize(base.rfind('/') + 1);
  url.target = make_target(base.append(reference));
  return url;
}

// Or -1.
int hex_value(char letter) {
  if (is_digit(letter)) return letter - '0';
  return to_lower(letter) >= 'a' && to_lower(letter) <= 'f' ? to_lower(letter) - 'a' + 10 : -1;
}

}  // namespace

Result<Url> Url::parse(std::string_view text) {
  return allocating([text] { return parse_url(text); });
}

Result<Url> Url::resolve(std::string_view reference) const {
  return allocating([&] { return resolve_url(*this, reference); });
}

std::string Url::to_string() const { return std::string(scheme_of(*this)) + "//" + authority() + target; }

std::string Url::authority() const { return port == (is_secure ? 443 : 80) ? host : host + ":" + std::to_string(port); }

std::string Url::origin() const { return (is_secure ? "https://" : "http://") + authority(); }

bool detail::is_authority(std::string_view text) {
  const std::string_view host = host_in(text);
  const std::string_view rest = text.substr(host.size());
  if (!rest.empty() && rest != ":" &&
      (!rest.starts_with(':') || parse_unsigned(rest.substr(1)).value_or(UINT64_MAX) > 65535))
    return false;
  if (host.starts_with('['))
    return Address::parse(without_zone(std::string(host)) + ":0").has_value() && is_made_of(host, "[]:.%-_");
  return is_made_of(host, ".-_~!$&'()*+,;=%") && (!host.contains('%') || percent_decode(host));
}

std::string detail::without_zone(std::string text) {
  if (const std::size_t zone = text.find('%'); text.starts_with('[') && zone != std::string::npos)
    text.erase(zone, text.find(']') - zone);
  return text;
}

std::string detail::address_of(const Url& url) {
  return percent_decode(url.host).value_or(url.host) + ":" + std::to_string(url.port);
}

std::string detail::basic_authorization(std::string_view credentials) {
  return "Basic " + to_base64(as_bytes(credentials));
}

bool detail::append_decoded(std::string& into, std::string_view text) {
  bool is_well_formed = true;
  std::size_t size = into.size();
  into.resize(size + text.size());
  for (std::size_t place = 0; place < text.size(); ++place) {
    char byte = text[place];
    if (byte == '%') {
      const bool is_whole = place + 2 < text.size();
      const int high = is_whole ? hex_value(text[place + 1]) : -1;
      const int low = is_whole ? hex_value(text[place + 2]) : -1;
      is_well_formed &= high >= 0 && low >= 0;
      if (high >= 0 && low >= 0) {
        byte = static_cast<char>(16 * high + low);
        place += 2;
      }
    }
    into[size++] = byte;
  }
  into.resize(size);
  return is_well_formed;
}

std::string percent_encode(std::string_view text) {
  return encode_all_but(text == "." || text == ".." ? "" : "-._~", text);
}

std::optional<std::string> percent_decode(std::string_view text) {
  std::string decoded;
  if (!detail::append_decoded(decoded, text)) return std::nullopt;
  return decoded;
}

std::string detail::decode_form_text(std::string_view text) {
  std::string spaced(text);
  std::ranges::replace(spaced, '+', ' ');
  std::string decoded;
  append_decoded(decoded, spaced);
  return decoded;
}

std::optional<std::string> find_in_query(std::string_view query, std::string_view name) {
  return detail::take_from_query(query, name);
}

std::optional<std::string> detail::take_from_query(std::string_view& query, std::string_view name) {
  while (!query.empty()) {
    std::string_view pair = take_until(query, '&');
    if (decode_form_text(take_until(pair, '=')) == name) return decode_form_text(pair);
  }
  return std::nullopt;
}

}  // namespace polder::http
