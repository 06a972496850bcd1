#pragma once

#include <cstdint>
#include <polder/io.hpp>
#include <string>

namespace polder::support {

/// RFC 4648, with padding.
inline std::string to_base64(Bytes bytes) {
  constexpr std::string_view digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string text;
  for (std::size_t start = 0; start < bytes.size(); start += 3) {
    const std::size_t count = std::min<std::size_t>(bytes.size() - start, 3);
    std::uint32_t bits = 0;
    for (std::size_t index = 0; index < count; ++index)
      bits |= std::to_integer<std::uint32_t>(bytes[start + index]) << (16 - 8 * index);
    for (std::size_t index = 0; index < 4; ++index)
      text += index <= count ? digits[bits >> (18 - 6 * index) & 63U] : '=';
  }
  return text;
}

}  // namespace polder::support
