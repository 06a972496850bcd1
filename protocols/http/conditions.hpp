// Which part of a file a request wants, if any: the preconditions and ranges of RFC 9110.
#pragma once

#include <chrono>
#include <cstdint>
#include <polder/http/headers.hpp>

namespace polder::http::detail {

struct Selection {
  /// 200, 206, 304, 412 or 416.
  unsigned status = 200;
  std::uint64_t offset = 0;
  std::uint64_t length = 0;

  friend bool operator==(const Selection&, const Selection&) = default;
};

/// For the value of a `Range` header. One that is malformed or has several ranges selects the whole.
[[nodiscard]] Selection select_range(std::string_view range, std::uint64_t size);

/// `tag` is the file's strong entity tag, with its quotes.
[[nodiscard]] Selection select_part(const Headers& request, bool allows_range, std::uint64_t size, std::string_view tag,
                                    std::chrono::sys_seconds modified);

}  // namespace polder::http::detail
