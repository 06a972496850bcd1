// ASCII text as the protocols use it. None of this depends on the locale.
#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace polder::support {

constexpr char to_lower(char letter) {
  return letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter | 0x20) : letter;
}
constexpr bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }
constexpr bool is_letter(char letter) { return to_lower(letter) >= 'a' && to_lower(letter) <= 'z'; }
constexpr bool is_control(char letter) { return static_cast<unsigned char>(letter) < 0x20 || letter == 0x7F; }

inline std::string lower_case(std::string_view text) {
  std::string lowered(text);
  std::ranges::transform(lowered, lowered.begin(), to_lower);
  return lowered;
}

constexpr bool equals_ignoring_case(std::string_view left, std::string_view right) {
  return std::ranges::equal(left, right,
                            [](char one, char other) { return one == other || to_lower(one) == to_lower(other); });
}

constexpr bool less_ignoring_case(std::string_view left, std::string_view right) {
  return std::ranges::lexicographical_compare(left, right, {}, to_lower, to_lower);
}

/// In any case.
template <class Names = std::initializer_list<std::string_view>>
constexpr bool is_one_of(std::string_view name, const Names& names) {
  return std::ranges::any_of(names, [name](std::string_view each) { return equals_ignoring_case(name, each); });
}

/// Whether `text` is not empty, and holds only letters, digits and `others`.
constexpr bool is_made_of(std::string_view text, std::string_view others) {
  return !text.empty() && std::ranges::all_of(text, [others](char letter) {
    return is_digit(letter) || is_letter(letter) || std::ranges::find(others, letter) != others.end();
  });
}

/// A token of RFC 9110, such as a method or a header's name.
constexpr bool is_token(std::string_view text) { return is_made_of(text, "-!#$%&'*+.^_`|~"); }

constexpr std::string_view trim(std::string_view text, std::string_view blanks = " \t") {
  text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
  return text.substr(0, text.find_last_not_of(blanks) + 1);
}

/// Removes from `text` all up to and including the first `separator`, and returns what came before that.
constexpr std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view taken = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(taken.size() + 1, text.size()));
  return taken;
}

/// Moves as much from the start of `text` as fits, and returns the count.
inline std::size_t take_into(std::string_view& text, std::span<std::byte> into) {
  const std::size_t count = text.copy(reinterpret_cast<char*>(into.data()), into.size());
  text.remove_prefix(count);
  return count;
}

/// The number, if `text` is one that fits and nothing else.
inline std::optional<std::uint64_t> parse_unsigned(std::string_view text, int base = 10) {
  std::uint64_t number = 0;
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, number, base);  // NOLINT(*-stringview-data-usage)
  return error == std::errc{} && stop == end ? std::optional(number) : std::nullopt;
}

constexpr std::string_view view_of(std::string_view text) { return text; }
/// A literal's size is in its type, which spares `strlen` and lets the compiler copy it without a call.
template <std::size_t size>
constexpr std::string_view view_of(const char (&literal)[size]) {
  return {literal, size - 1};
}

/// Appends all the pieces in one step. One may be a view of `text` only if that has the capacity for all.
template <class... Pieces>
inline void append_all(std::string& text, const Pieces&... pieces) {
  const std::size_t start = text.size();
  const std::size_t size = (start + ... + view_of(pieces).size());
  text.resize_and_overwrite(size, [&](char* first, std::size_t /*room*/) {
    char* end = first + start;
    ((end += view_of(pieces).copy(end, std::string_view::npos)), ...);
    return size;
  });
}

/// A number as text, in base 10 or 16.
class Digits {
 public:
  explicit Digits(std::uint64_t number, int base = 10) {
    size_ = static_cast<std::size_t>(std::to_chars(text_.data(), text_.data() + text_.size(), number, base).ptr -
                                     text_.data());
  }

  [[nodiscard]] std::string_view view() const { return {text_.data(), size_}; }

 private:
  std::array<char, 20> text_{};
  std::size_t size_ = 0;
};

}  // namespace polder::support
