// Code that treats one byte and a vector of them alike. GCC and Clang turn a vector into SIMD on every target.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>

namespace polder::support {

/// A comparison's result, with every bit set where it holds.
constexpr std::int8_t mask_if(bool holds) { return static_cast<std::int8_t>(-static_cast<int>(holds)); }
constexpr bool has_high_bit(std::int8_t byte) { return byte < 0; }

#ifdef __GNUC__

using Vector [[gnu::vector_size(16)]] = std::int8_t;

template <class Comparison>
  requires(sizeof(Comparison) == sizeof(Vector))
Vector mask_if(Comparison holds) {
  return std::bit_cast<Vector>(holds);
}

inline bool has_high_bit(Vector bytes) {
  const auto halves = std::bit_cast<std::array<std::uint64_t, 2>>(bytes);
  return ((halves[0] | halves[1]) & 0x8080808080808080U) != 0;
}

#else

using Vector = std::int8_t;

#endif

template <class Lanes>
Lanes load(const char* bytes) {
  Lanes lanes;
  std::memcpy(&lanes, bytes, sizeof lanes);
  return lanes;
}

}  // namespace polder::support
