// Whether a byte is right depends only on the three before it. So a block of them is checked with no branch and no
// state, and compilers do that with SIMD on every target. simdutf has none for wasm.
#include "websocket/utf8.hpp"

#include <algorithm>
#include <array>
#include <cstdint>

namespace polder::websocket::detail {

namespace {

using Byte = std::uint8_t;

constexpr std::size_t context = 3;

constexpr Byte mask_if(bool holds) { return holds ? 0xFF : 0; }

// `bytes` has the context, and then the byte.
constexpr Byte is_wrong(const Byte* bytes) {
  const Byte lead = bytes[2];
  const Byte byte = bytes[3];
  const Byte must_continue = mask_if(lead >= 0xC0) | mask_if(bytes[1] >= 0xE0) | mask_if(bytes[0] >= 0xF0);
  const Byte continues = mask_if((byte & 0xC0U) == 0x80);
  const Byte never_occurs = mask_if((byte & 0xFEU) == 0xC0) | mask_if(byte >= 0xF5);
  // Nothing overlong, no surrogate, and nothing past U+10FFFF.
  const Byte is_out_of_range = mask_if(lead == (byte >= 0xA0 ? Byte{0xED} : Byte{0xE0})) |
                               mask_if(lead == (byte >= 0x90 ? Byte{0xF4} : Byte{0xF0}));
  return static_cast<Byte>((must_continue ^ continues) | never_occurs | is_out_of_range);
}

template <std::size_t size>
bool is_right(const Byte* block) {
  Byte high_bits = block[0] | block[1] | block[2];
  for (std::size_t index = 0; index < size; ++index) high_bits |= block[context + index];
  if (high_bits < 0x80) return true;
  Byte wrong = 0;
  for (std::size_t index = 0; index < size; ++index) wrong |= is_wrong(block + index);
  return wrong == 0;
}

// One byte, which at either end of the text may lack some of its context, or be the zero that follows.
bool is_right_at(std::string_view text, std::size_t position) {
  std::array<Byte, context + 1> bytes{};
  for (std::size_t back = 0; back <= std::min(position, context); ++back)
    bytes[context - back] = position - back < text.size() ? static_cast<Byte>(text[position - back]) : 0;
  return is_right<1>(bytes.data());
}

template <std::size_t size>
bool pass_blocks(std::string_view text, std::size_t& checked) {
  for (; text.size() - checked >= size; checked += size) {
    if (!is_right<size>(reinterpret_cast<const Byte*>(text.data()) + checked - context)) return false;
  }
  return true;
}

}  // namespace

bool starts_as_utf8(std::string_view text, std::size_t checked) {
  for (; checked < std::min(text.size(), context); ++checked) {
    if (!is_right_at(text, checked)) return false;
  }
  return pass_blocks<256>(text, checked) && pass_blocks<16>(text, checked) && pass_blocks<1>(text, checked);
}

bool ends_as_utf8(std::string_view text) { return is_right_at(text, text.size()); }

}  // namespace polder::websocket::detail
