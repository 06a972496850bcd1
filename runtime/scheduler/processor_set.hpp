#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>

namespace polder::detail {

inline constexpr unsigned most_processors = 1024;

/// A bit for each processor, so that one look covers them all. Its operations are sequentially consistent.
class ProcessorSet {
 public:
  explicit ProcessorSet(std::size_t processors) : used_words_((processors + width - 1) / width) {}

  void add(std::size_t index) { words_[index / width].fetch_or(bit_of(index)); }
  /// Gives whether it was there.
  bool remove(std::size_t index) { return words_[index / width].fetch_and(~bit_of(index)) & bit_of(index); }
  [[nodiscard]] bool has(std::size_t index) const { return words_[index / width].load() & bit_of(index); }

  /// The first member from `start` on, round in a circle.
  [[nodiscard]] std::optional<std::size_t> find(std::size_t start = 0) const {
    for (std::size_t step = 0; step <= used_words_; ++step) {
      const std::size_t word = (start / width + step) % used_words_;
      const std::uint64_t bits = words_[word].load() & (step == 0 ? ~(bit_of(start) - 1) : UINT64_MAX);
      if (bits != 0) return word * width + static_cast<std::size_t>(std::countr_zero(bits));
    }
    return std::nullopt;
  }

  /// Calls `visit` for at most so many members from `start` on, until it gives true.
  template <class Visit>
  bool any_of(std::size_t start, std::size_t most, Visit visit) const {
    const std::optional<std::size_t> first = find(start);
    for (auto each = first; each && most-- > 0;) {
      if (visit(*each)) return true;
      each = find((*each + 1) % (used_words_ * width));
      if (each == first) break;
    }
    return false;
  }

  [[nodiscard]] std::size_t size() const {
    std::size_t count = 0;
    for (std::size_t word = 0; word < used_words_; ++word)
      count += static_cast<std::size_t>(std::popcount(words_[word].load()));
    return count;
  }

 private:
  static constexpr std::size_t width = 64;

  static std::uint64_t bit_of(std::size_t index) { return std::uint64_t{1} << index % width; }

  const std::size_t used_words_;
  alignas(64) std::array<std::atomic<std::uint64_t>, most_processors / width> words_{};
};

}  // namespace polder::detail
