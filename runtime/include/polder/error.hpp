#pragma once

#include <version>

#ifndef __cpp_lib_expected
#error "Polder needs C++23 with std::expected. Pass -std=c++23, to GCC 12 or later or to a recent Clang."
#endif

#include <cstddef>
#include <cstdint>
#include <expected>
#include <memory>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

namespace polder {

/// Why a call failed. The values mean the same on every platform.
enum class Errc : std::uint8_t {
  cancelled = 1,   ///< The fiber was cancelled, or an enclosing `with_timeout` ran out.
  timed_out,       ///< A deadline passed.
  closed,          ///< This end of the stream or channel is closed, or the runtime is not running.
  unexpected_end,  ///< The stream ended in the middle of something.
  would_block,     ///< A `try_` call would have had to wait.
  not_supported,   ///< This target's host cannot do it.
  not_in_fiber,    ///< The call works only inside `polder::run`.
  invalid_argument,
  out_of_memory,
  limit_reached,  ///< No descriptors, threads or the like are left.
  too_large,      ///< A line, datagram or message is over its limit.
  permission_denied,
  address_in_use,
  address_not_available,
  connection_refused,
  connection_reset,
  connection_aborted,
  broken_pipe,
  not_connected,
  host_unreachable,
  network_unreachable,
  name_not_found,
  not_found,
  already_exists,
  is_a_directory,
  no_space,
  protocol_error,  ///< The peer broke the rules of the protocol.
  exception,       ///< An exception left a fiber or a `blocking` call.
  io_error,        ///< Any other failure. The message has the host's words.
};

/// A code, and a message such as `dial 127.0.0.1:9000: connection refused`.
class Error {
 public:
  /// `reason` takes the place of the code's own description in the message.
  explicit Error(Errc code, std::string_view reason = {});
  /// The error for an `errno` value.
  explicit Error(std::errc code);

  Error(const Error& other);
  Error(Error&& other) noexcept;
  Error& operator=(const Error& other);
  Error& operator=(Error&& other) noexcept;
  ~Error();

  [[nodiscard]] Errc code() const noexcept { return code_; }
  [[nodiscard]] std::string message() const;

  /// How many bytes a failed write, `read_exactly` or `copy` had moved.
  [[nodiscard]] std::uint64_t transferred() const noexcept;

  /// This error with `operation subject: ` in front of its message.
  [[nodiscard]] Error during(std::string_view operation, std::string_view subject = {}) const;
  /// This error with `transferred()` set.
  [[nodiscard]] Error after(std::uint64_t bytes) const;

  bool operator==(Errc code) const noexcept { return code_ == code; }
  bool operator==(std::errc code) const noexcept;

 private:
  struct Detail;

  Errc code_;
  std::unique_ptr<Detail> detail_;  // Null for a bare code, which so allocates nothing.
};

/// A value or an `Error`. Errors are values because wasm builds have no exceptions.
template <class T = void>
using Result = std::expected<T, Error>;

/// A failure that converts to any `Result`.
[[nodiscard]] inline std::unexpected<Error> fail(Error error) { return std::unexpected<Error>(std::move(error)); }
[[nodiscard]] std::unexpected<Error> fail(Errc code, std::string_view reason = {});

}  // namespace polder

/// Evaluates a `Result`, and returns its error from the enclosing function if it has one.
#define POLDER_TRY(...)                                       \
  do {                                                        \
    if (auto&& polder_tried = (__VA_ARGS__); !polder_tried) { \
      return ::polder::fail(std::move(polder_tried).error()); \
    }                                                         \
  } while (false)

/// As `POLDER_TRY`, and moves the value into `target`: a variable or the declaration of one.
/// It is several statements, so it needs braces under an `if` or a loop, and a line holds only one use.
#define POLDER_TRY_ASSIGN(target, ...) \
  POLDER_DETAIL_ASSIGN(POLDER_DETAIL_JOIN(polder_tried_, __LINE__), target, __VA_ARGS__)

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are declarations.
#define POLDER_DETAIL_ASSIGN(result, target, ...)                \
  auto result = (__VA_ARGS__);                                   \
  if (!result) return ::polder::fail(std::move(result).error()); \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)
#define POLDER_DETAIL_JOIN(left, right) POLDER_DETAIL_PASTE(left, right)
#define POLDER_DETAIL_PASTE(left, right) left##right
