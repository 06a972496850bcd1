#pragma once

#include <cstdint>
#include <string_view>

namespace polder::websocket::detail {

/// Checks text that arrives in pieces, by the table of well-formed sequences in RFC 3629.
class Utf8Checker {
 public:
  /// False as soon as no more bytes could make the text valid.
  [[nodiscard]] constexpr bool take(std::string_view piece) {
    for (const char letter : piece) {
      const auto byte = static_cast<std::uint8_t>(letter);
      if (needed_ != 0) {
        if (byte < least_ || byte > most_) return false;
        --needed_;
        least_ = 0x80;
        most_ = 0xBF;
      } else if (byte >= 0x80) {
        if (byte < 0xC2 || byte > 0xF4) return false;
        needed_ = byte < 0xE0 ? 1 : byte < 0xF0 ? 2 : 3;
        least_ = byte == 0xE0 ? 0xA0 : byte == 0xF0 ? 0x90 : 0x80;  // Nothing overlong,
        most_ = byte == 0xED ? 0x9F : byte == 0xF4 ? 0x8F : 0xBF;   // no surrogate, and nothing past U+10FFFF.
      }
    }
    return true;
  }

  [[nodiscard]] constexpr bool is_complete() const { return needed_ == 0; }

 private:
  std::uint8_t needed_ = 0;  // Bytes that the current character still needs; the next lies in the range below.
  std::uint8_t least_ = 0x80;
  std::uint8_t most_ = 0xBF;
};

constexpr bool is_utf8(std::string_view text) {
  Utf8Checker checker;
  return checker.take(text) && checker.is_complete();
}

}  // namespace polder::websocket::detail
