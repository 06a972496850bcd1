#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

namespace polder::http {

enum class SameSite : std::uint8_t { lax, strict, none };

/// For `Response::set_cookie`. By default, scripts cannot read it, and other sites' posts do not carry it.
struct Cookie {
  std::string name;
  /// Printable ASCII without a space or any of `",;\`. `percent_encode` makes that of any text.
  std::string value{};
  /// Without it, the cookie ends with the browser's session. Zero deletes it.
  std::optional<std::chrono::seconds> max_age{};
  std::string path = "/";
  /// Empty means this host alone.
  std::string domain{};
  /// Whether it goes only over TLS. The default is to say so if the request came that way, by `X-Forwarded-Proto` too.
  std::optional<bool> is_secure{};
  bool is_http_only = true;
  SameSite same_site = SameSite::lax;
};

}  // namespace polder::http
