#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <string>

namespace polder::websocket::detail {

/// FIPS 180-4. It is only for the opening handshake, where it protects nothing, so that WebSocket needs no OpenSSL.
inline std::array<std::byte, 20> sha1(std::string text) {
  const std::uint64_t bit_count = std::uint64_t{8} * text.size();
  text += '\x80';
  text.resize((text.size() + 8 + 63) / 64 * 64 - 8);
  for (unsigned shift = 64; shift != 0; shift -= 8) text += static_cast<char>(bit_count >> (shift - 8));

  std::array<std::uint32_t, 5> hash{0x67452301, 0xEFCDAB89, 0x98BADCFE, 0x10325476, 0xC3D2E1F0};
  for (std::size_t start = 0; start < text.size(); start += 64) {
    std::array<std::uint32_t, 80> words{};
    for (std::size_t index = 0; index < 64; ++index)
      words[index / 4] = words[index / 4] << 8U | static_cast<std::uint8_t>(text[start + index]);
    std::array state = hash;
    for (std::size_t round = 0; round < words.size(); ++round) {
      if (round >= 16)
        words[round] = std::rotl(words[round - 3] ^ words[round - 8] ^ words[round - 14] ^ words[round - 16], 1);
      const auto [a, b, c, d, e] = state;
      const std::uint32_t mixed = round < 20   ? ((b & c) | (~b & d)) + 0x5A827999U
                                  : round < 40 ? (b ^ c ^ d) + 0x6ED9EBA1U
                                  : round < 60 ? ((b & c) | (b & d) | (c & d)) + 0x8F1BBCDCU
                                               : (b ^ c ^ d) + 0xCA62C1D6U;
      state = {std::rotl(a, 5) + mixed + e + words[round], a, std::rotl(b, 30), c, d};
    }
    for (std::size_t index = 0; index < hash.size(); ++index) hash[index] += state[index];
  }

  std::array<std::byte, 20> digest{};
  for (std::size_t index = 0; index < digest.size(); ++index)
    digest[index] = static_cast<std::byte>(hash[index / 4] >> (24 - 8 * (index % 4)));
  return digest;
}

}  // namespace polder::websocket::detail
