// `<polder/format.hpp>` for HTTP's types.
#pragma once

#include <array>
#include <polder/format.hpp>
#include <polder/http/headers.hpp>
#include <polder/http/url.hpp>
#include <utility>

namespace polder {

/// It leaves out a name and a password.
template <>
struct Printer<http::Url> {
  static std::string text(const http::Url& url) { return url.to_string(); }
};

/// Such as `HTTP/1.1`.
template <>
struct Printer<http::Version> {
  static std::string text(http::Version version) {
    return std::array{"HTTP/1.0", "HTTP/1.1", "HTTP/2.0"}[std::to_underlying(version)];
  }
};

namespace http {
using polder::operator<<;
}

}  // namespace polder
