// Cookies, as RFC 6265 has them.
#include "http/server/call.hpp"
#include "support/text.hpp"

namespace polder::http {

using namespace support;

namespace {

// Browsers drop a larger one without a word.
constexpr std::size_t largest_cookie = 4096;

bool is_printable_without(std::string_view text, std::string_view forbidden) {
  return std::ranges::all_of(text,
                             [&](char letter) { return letter > ' ' && letter < 0x7F && !forbidden.contains(letter); });
}

// The last three are those for which browsers would drop it.
std::string_view fault_of(const Cookie& cookie, bool is_secure) {
  const auto has_prefix = [&](std::string_view prefix) {
    return equals_ignoring_case(cookie.name.substr(0, prefix.size()), prefix);
  };
  if (!is_token(cookie.name)) return "its name must be one word";
  if (!is_printable_without(cookie.value, "\",;\\")) return "its value holds a character that needs percent_encode";
  if (!cookie.path.starts_with('/') || !is_printable_without(cookie.path, ";")) return "its path is malformed";
  if (!cookie.domain.empty() && !is_made_of(cookie.domain, ".-_")) return "its domain is malformed";
  if (cookie.name.size() + cookie.value.size() > largest_cookie) return "its name and value have over 4,096 bytes";
  if (has_prefix("__Host-") && (cookie.path != "/" || !cookie.domain.empty()))
    return "its name allows no path or domain";
  const bool must_be_secure = cookie.same_site == SameSite::none || has_prefix("__Host-") || has_prefix("__Secure-");
  return must_be_secure && !is_secure ? "with that name or SameSite::none, it needs is_secure" : "";
}

}  // namespace

std::optional<std::string_view> Request::cookie(std::string_view name) const {
  for (auto [field, list] : headers()) {
    while (!list.empty() && equals_ignoring_case(field, "Cookie")) {
      std::string_view pair = take_until(list, ';');
      if (!pair.contains('=') || trim(take_until(pair, '=')) != name) continue;
      pair = trim(pair);
      return pair.size() >= 2 && pair.starts_with('"') && pair.ends_with('"') ? pair.substr(1, pair.size() - 2) : pair;
    }
  }
  return std::nullopt;
}

Result<> Response::set_cookie(const Cookie& cookie) {
  return allocating([&]() -> Result<> {
    const Request& request = call_.request_;
    // A client that lies about this only loses its own cookie.
    const bool is_secure =
        cookie.is_secure.value_or(request.is_secure() || request.headers().has_token("X-Forwarded-Proto", "https"));
    if (const std::string_view fault = fault_of(cookie, is_secure); !fault.empty())
      return fail(Error(Errc::invalid_argument, fault).during("set a cookie"));
    if (has_begun_) return detail::misuse("set a cookie: the response's body has already begun");
    std::string text = cookie.name + "=" + cookie.value + "; Path=" + cookie.path;
    if (!cookie.domain.empty()) text += "; Domain=" + cookie.domain;
    if (cookie.max_age) text += "; Max-Age=" + std::to_string(std::max(*cookie.max_age, {}).count());
    if (is_secure) text += "; Secure";
    if (cookie.is_http_only) text += "; HttpOnly";
    constexpr std::array same_sites{"; SameSite=Lax", "; SameSite=Strict", "; SameSite=None"};
    return headers_.add("Set-Cookie", text + same_sites[std::to_underlying(cookie.same_site)]);
  });
}

}  // namespace polder::http
