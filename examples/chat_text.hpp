// What the chat lets through of its members' UTF-8.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cctype>
#include <span>
#include <string>
#include <utility>

namespace example {

using CodeRange = std::pair<char32_t, char32_t>;

/// The text, less the characters in those ranges.
inline std::string without(std::string_view text, std::span<const CodeRange> ranges) {
  std::string kept;
  while (!text.empty()) {
    const auto first = static_cast<unsigned char>(text.front());
    const auto ones = static_cast<unsigned>(std::countl_one(first));
    char32_t code = first & (0x7fU >> ones);
    std::size_t size = 1;
    for (; size < ones && size < text.size() && (static_cast<unsigned char>(text[size]) & 0xc0U) == 0x80; ++size)
      code = code << 6U | (static_cast<unsigned char>(text[size]) & 0x3fU);
    // A broken character goes too, or dropping its neighbour could make a whole one of it.
    const bool is_whole = ones == 0 || (size == ones && size > 1);
    const auto holds = [code](CodeRange range) { return code >= range.first && code <= range.second; };
    if (is_whole && std::ranges::none_of(ranges, holds)) kept += text.substr(0, size);
    text.remove_prefix(size);
  }
  return kept;
}

/// Control characters would let one member drive the others' terminals, or turn their lines around.
inline std::string printable(std::string_view text) {
  constexpr auto controls =
      std::to_array<CodeRange>({{0, 8}, {0xa, 0x1f}, {0x7f, 0x9f}, {0x202a, 0x202e}, {0x2066, 0x2069}});
  return without(text, controls);
}

/// What is left of a name without its case, its spaces, and all else that takes no room.
inline std::string essence(std::string_view name) {
  constexpr auto unseen = std::to_array<CodeRange>(
      {{' ', ' '},       {0xa0, 0xa0},       {0xad, 0xad},       {0x300, 0x36f},    {0x61c, 0x61c},   {0x115f, 0x1160},
       {0x1680, 0x1680}, {0x17b4, 0x17b5},   {0x180b, 0x180f},   {0x2000, 0x200f},  {0x2028, 0x202f}, {0x205f, 0x206f},
       {0x2800, 0x2800}, {0x3000, 0x3000},   {0x3164, 0x3164},   {0xfe00, 0xfe0f},  {0xfeff, 0xfeff}, {0xffa0, 0xffa0},
       {0xfff0, 0xfff8}, {0x1bca0, 0x1bca3}, {0x1d173, 0x1d17a}, {0xe0000, 0xe0fff}});
  std::string kept = without(name, unseen);
  for (char& letter : kept) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return kept;
}

}  // namespace example
