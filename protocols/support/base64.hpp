#pragma once

#include <cstdint>
#include <optional>
#include <polder/io.hpp>
#include <string>

namespace polder::support {

inline constexpr std::string_view base64_digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

/// RFC 4648, with padding.
inline std::string to_base64(Bytes bytes) {
  std::string text;
  for (std::size_t start = 0; start < bytes.size(); start += 3) {
    const std::size_t count = std::min<std::size_t>(bytes.size() - start, 3);
    std::uint32_t bits = 0;
    for (std::size_t index = 0; index < count; ++index)
      bits |= std::to_integer<std::uint32_t>(bytes[start + index]) << (16 - 8 * index);
    for (std::size_t index = 0; index < 4; ++index)
      text += index <= count ? base64_digits[bits >> (18 - 6 * index) & 63U] : '=';
  }
  return text;
}

/// With or without padding. Gives nothing for text that is not base64.
inline std::optional<std::string> from_base64(std::string_view text) {
  text = text.substr(0, text.find_last_not_of('=') + 1);
  std::string bytes;
  std::uint32_t bits = 0;
  for (std::size_t index = 0; index < text.size(); ++index) {
    const std::size_t digit = base64_digits.find(text[index]);
    if (digit == std::string_view::npos) return std::nullopt;
    bits = bits << 6U | static_cast<std::uint32_t>(digit);
    if (index % 4 != 0) bytes += static_cast<char>(bits >> (6 - 2 * (index % 4)));
  }
  return text.size() % 4 == 1 ? std::nullopt : std::optional(std::move(bytes));
}

}  // namespace polder::support
