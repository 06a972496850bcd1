#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <polder/error.hpp>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace polder::http {

namespace detail {
struct TrustedFields;
}

enum class Version : std::uint8_t { http_1_0, http_1_1, http_2 };

/// A message's header fields, in order. Names compare without regard to case. Views hold until the next change.
class Headers {
 public:
  struct Field {
    std::string_view name;
    std::string_view value;
  };

  class Iterator {
   public:
    using value_type = Field;
    using difference_type = std::ptrdiff_t;

    Iterator() = default;

    Field operator*() const { return (*headers_)[index_]; }
    Iterator& operator++() { return *this = {headers_, index_ + 1}; }
    Iterator operator++(int) { return std::exchange(*this, Iterator{headers_, index_ + 1}); }
    friend bool operator==(const Iterator&, const Iterator&) = default;

   private:
    friend class Headers;

    Iterator(const Headers* headers, std::size_t index) : headers_(headers), index_(index) {}

    const Headers* headers_ = nullptr;
    std::size_t index_ = 0;
  };

  /// Adds a field after any others of that name. Fails with `invalid_argument`, and changes nothing, if
  /// the name is no token or the value holds a line break or another control character.
  [[nodiscard]] Result<> add(std::string_view name, std::string_view value);
  /// As `add`, in place of any others of that name.
  [[nodiscard]] Result<> set(std::string_view name, std::string_view value);
  void remove(std::string_view name) { remove_among_first(size(), name); }
  /// Keeps its memory for the next fields, unless that is much.
  void clear();

  /// The first value of that name.
  [[nodiscard]] std::optional<std::string_view> get(std::string_view name) const;
  [[nodiscard]] std::vector<std::string_view> get_all(std::string_view name) const;
  /// Whether `token`, in any case, is in the comma-separated lists of that name.
  [[nodiscard]] bool has_token(std::string_view name, std::string_view token) const;

  [[nodiscard]] std::size_t size() const { return places_.size(); }
  [[nodiscard]] bool empty() const { return places_.empty(); }
  [[nodiscard]] Iterator begin() const { return {this, 0}; }
  [[nodiscard]] Iterator end() const { return {this, size()}; }
  [[nodiscard]] Field operator[](std::size_t index) const;

 private:
  friend struct detail::TrustedFields;

  struct Place {
    std::size_t start;
    std::size_t name_size;
    std::size_t value_size;
  };

  void append(std::string_view name, std::string_view value);
  void remove_among_first(std::size_t count, std::string_view name);

  // One buffer for all, so that a connection's later requests allocate nothing.
  std::string text_;
  std::vector<Place> places_;
};

/// Such as `Not Found` for 404. Empty for a status that has none.
[[nodiscard]] std::string_view reason_phrase(unsigned status);

}  // namespace polder::http
