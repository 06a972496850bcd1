// Queries, forms and uploads.
#pragma once

#include <functional>
#include <memory>
#include <polder/http/handler.hpp>
#include <string>
#include <vector>

namespace polder::http {

/// The fields of a query or a form, in order. A name may come more than once.
struct Form {
  struct Field {
    std::string name;
    std::string value;
    /// As in `Part`.
    std::optional<std::string> file_name{};
    std::string content_type{};
  };

  /// Reads a query string or a form's body, as `find_in_query` does. Fails with `too_large` past 10,000 fields.
  [[nodiscard]] static Result<Form> parse(std::string_view text);

  /// The first value of that name.
  [[nodiscard]] std::optional<std::string_view> get(std::string_view name) const;
  [[nodiscard]] std::vector<std::string_view> get_all(std::string_view name) const;
  /// The names and values, as a query string or a body of `application/x-www-form-urlencoded`.
  [[nodiscard]] std::string encode() const;

  std::vector<Field> fields{};
};

/// Reads a whole form, in either encoding and with its files, through `Request::read_body`. If the handler returns its
/// error, the client gets 400, 413, 415 or what `read_body` would give.
[[nodiscard]] Result<Form> read_form(Request& request);

/// The head of one part of a multipart body.
struct Part {
  /// The form's name for it.
  std::string name{};
  /// Only a file has one, which is empty if the user chose none. It is the client's name without any folders, and is
  /// never `.` or `..`.
  std::optional<std::string> file_name{};
  Headers headers{};
};

struct MultipartLimits {
  /// Of the whole body.
  std::uint64_t max_size = std::uint64_t{1} << 30U;
  std::size_t max_parts = 10'000;
  /// Of each part's head.
  std::size_t max_head_size = std::size_t{16} * 1024;
};

/// Streams a multipart body, part after part, through a buffer of 64 KiB. Its calls fail with `protocol_error`,
/// `unexpected_end` or `too_large`, and a handler that returns one of those gives the client 400 or 413. A call that
/// was cancelled can be repeated.
class MultipartReader {
 public:
  /// The client gets 415 for a body of another type.
  [[nodiscard]] static Result<MultipartReader> open(Request& request, const MultipartLimits& limits = {});
  /// For a body from elsewhere, such as a reply's.
  [[nodiscard]] static Result<MultipartReader> open(std::string_view content_type,
                                                    std::function<Result<std::size_t>(std::span<std::byte>)> read,
                                                    const MultipartLimits& limits = {});

  MultipartReader(MultipartReader&& other) noexcept;
  MultipartReader& operator=(MultipartReader&& other) noexcept;
  ~MultipartReader();

  /// Skips what is left of this part, and gives the next one, or nothing after the last.
  [[nodiscard]] Result<std::optional<Part>> next();
  /// Reads this part's content. Zero means that it has ended, and is whole.
  [[nodiscard]] Result<std::size_t> read(std::span<std::byte> into);
  /// The rest of this part's content. Fails with `too_large` past `limit`.
  [[nodiscard]] Result<std::string> read_all(std::size_t limit);

 private:
  class State;

  explicit MultipartReader(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace polder::http
