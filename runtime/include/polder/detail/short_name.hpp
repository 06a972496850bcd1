#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace polder::detail {

inline constexpr std::size_t longest_fiber_name = 64;

/// A copy of a name that needs no memory of its own.
class ShortName {
 public:
  ShortName() = default;
  explicit ShortName(std::string_view text) : size_(static_cast<std::uint8_t>(text.copy(text_.data(), text_.size()))) {}

  [[nodiscard]] std::string_view view() const { return {text_.data(), size_}; }

 private:
  std::array<char, longest_fiber_name> text_{};
  std::uint8_t size_ = 0;
};

}  // namespace polder::detail
