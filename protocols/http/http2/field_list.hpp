#pragma once

#include <nghttp2/nghttp2.h>

#include <vector>

#include "http/message/fields.hpp"
#include "support/text.hpp"

namespace polder::http::detail {

/// nghttp2 cannot decode a longer name or value, and ends the whole connection for one. So none is sent.
inline constexpr std::size_t largest_http2_field = std::size_t{64} * 1024;

[[nodiscard]] inline Result<> check_field_sizes(const Headers& headers, std::string_view target = {}) {
  std::size_t largest = target.size();
  for (const auto [name, value] : headers) largest = std::max({largest, name.size(), value.size()});
  if (largest <= largest_http2_field) return {};
  return fail(Errc::too_large, "over HTTP/2, a field or a target has at most 64 KiB");
}

/// Borrowed fields, as nghttp2 takes them. It copies them, with their names in lower case.
class FieldList {
 public:
  explicit FieldList(const Headers& expected) { fields_.reserve(expected.size() + most_added); }

  void add(std::string_view name, std::string_view value) {
    const auto bytes = [](std::string_view text) {
      return reinterpret_cast<std::uint8_t*>(const_cast<char*>(text.data()));
    };
    fields_.push_back({bytes(name), bytes(value), name.size(), value.size(), NGHTTP2_NV_FLAG_NONE});
  }

  /// All but those that HTTP/2 forbids, or says in its own way.
  void add_all(const Headers& headers) {
    using support::equals_ignoring_case;
    for (const auto [name, value] : headers) {
      if (is_hop_by_hop(name) || equals_ignoring_case(name, "Content-Length") || equals_ignoring_case(name, "Host"))
        continue;
      add(name, value);
    }
  }

  [[nodiscard]] const nghttp2_nv* data() const { return fields_.data(); }
  [[nodiscard]] std::size_t size() const { return fields_.size(); }

 private:
  static constexpr std::size_t most_added = 7;

  std::vector<nghttp2_nv> fields_;
};

}  // namespace polder::http::detail
