// Whether a byte is right depends only on the three before it. So 16 are checked at once, with no branch and no state.
// simdutf would do as well natively, but has no SIMD for wasm.
#include "support/utf8.hpp"

#include <algorithm>
#include <array>
#include <cstdint>

#include "support/lanes.hpp"

namespace polder::support {

namespace {

constexpr std::size_t context = 3;

constexpr std::int8_t signed_byte(unsigned value) { return static_cast<std::int8_t>(value); }

// `bytes` has the context, and then what is checked. As signed numbers, the bytes that continue a character are lowest.
template <class Lanes>
[[gnu::always_inline]] inline Lanes find_wrong(const char* bytes) {
  const auto is_from = [](Lanes some, unsigned least) {
    return mask_if((some ^ signed_byte(0x80)) > signed_byte(least - 0x81));
  };
  const auto lead = load<Lanes>(bytes + 2);
  const auto byte = load<Lanes>(bytes + 3);
  const auto is_below = [byte](unsigned limit) { return mask_if(byte < signed_byte(limit)); };
  const auto must_continue =
      is_from(lead, 0xC0) | is_from(load<Lanes>(bytes + 1), 0xE0) | is_from(load<Lanes>(bytes), 0xF0);
  const auto never_occurs = mask_if((byte & signed_byte(0xFE)) == signed_byte(0xC0)) | is_from(byte, 0xF5);
  // Nothing overlong, no surrogate, and nothing past U+10FFFF: the lead that this byte rules out, of three and of four.
  const auto wrong_of_three = signed_byte(0xED) ^ (is_below(0xA0) & signed_byte(0xED ^ 0xE0));
  const auto wrong_of_four = signed_byte(0xF4) ^ (is_below(0x90) & signed_byte(0xF4 ^ 0xF0));
  return static_cast<Lanes>((must_continue ^ is_below(0xC0)) | never_occurs | mask_if(lead == wrong_of_three) |
                            mask_if(lead == wrong_of_four));
}

// Goes on in blocks of `size` bytes for as long as a whole one is left. A block of ASCII takes the short way.
template <class Lanes, std::size_t size>
bool pass_blocks(std::string_view text, std::size_t& checked) {
  for (; text.size() - checked >= size; checked += size) {
    const char* const block = text.data() + checked - context;
    auto all = static_cast<Lanes>(load<Lanes>(block) | load<Lanes>(block + 1) | load<Lanes>(block + 2));
    for (std::size_t index = 0; index < size; index += sizeof(Lanes)) all |= load<Lanes>(block + context + index);
    if (!has_high_bit(all)) continue;
    Lanes wrong{};
    for (std::size_t index = 0; index < size; index += sizeof(Lanes)) wrong |= find_wrong<Lanes>(block + index);
    if (has_high_bit(wrong)) return false;
  }
  return true;
}

// Every x86-64 has 16 lanes, and most have 32. GCC widens the loop for single bytes to those, which is 3 times quicker.
#if defined(__x86_64__) && defined(__GNUC__) && !defined(__clang__)
[[gnu::target("avx2"), gnu::flatten]] bool pass_with_avx2(std::string_view text, std::size_t& checked) {
  return pass_blocks<std::int8_t, 1024>(text, checked);
}
bool pass_wide_blocks(std::string_view text, std::size_t& checked) {
  return __builtin_cpu_supports("avx2") == 0 || pass_with_avx2(text, checked);
}
#else
bool pass_wide_blocks(std::string_view /*text*/, std::size_t& /*checked*/) { return true; }
#endif

// One byte, which at either end of the text may lack some of its context, or be the zero that follows.
bool is_right_at(std::string_view text, std::size_t position) {
  std::array<char, context + 1> bytes{};
  for (std::size_t back = 0; back <= std::min(position, context); ++back)
    bytes[context - back] = position - back < text.size() ? text[position - back] : '\0';
  return find_wrong<std::int8_t>(bytes.data()) == 0;
}

}  // namespace

bool starts_as_utf8(std::string_view text, std::size_t checked) {
  for (; checked < std::min(text.size(), context); ++checked) {
    if (!is_right_at(text, checked)) return false;
  }
  return pass_wide_blocks(text, checked) && pass_blocks<Vector, 256>(text, checked) &&
         pass_blocks<Vector, 16>(text, checked) && pass_blocks<std::int8_t, 1>(text, checked);
}

bool ends_as_utf8(std::string_view text) { return is_right_at(text, text.size()); }

}  // namespace polder::support
