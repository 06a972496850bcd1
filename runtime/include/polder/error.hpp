#pragma once

#include <version>

#ifndef __cpp_lib_expected
#error "Polder needs C++23 with std::expected. Pass -std=c++23, to GCC 12 or later or to a recent Clang."
#endif

#include <polder/detail/errno.hpp>
// The rest come after it, so that their inline functions use it too.
#include <cstddef>
#include <cstdint>
#include <exception>
#include <expected>
#include <memory>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

namespace polder {

namespace detail {
struct Access;
}

/// Why a call failed. The values mean the same on every platform.
enum class Errc : std::uint8_t {
  cancelled = 1,          ///< The fiber was cancelled, or an enclosing `with_timeout` ran out.
  timed_out,              ///< A deadline passed.
  closed,                 ///< This end of the stream or channel is closed, or the runtime is not running.
  unexpected_end,         ///< The stream ended in the middle of something.
  would_block,            ///< A `try_` call would have had to wait.
  not_supported,          ///< This target's host cannot do it.
  not_in_fiber,           ///< The call works only inside `polder::run`.
  invalid_argument,       ///< An argument is malformed or out of range, or the call is misused.
  out_of_memory,          ///< There is no memory for a stack, a buffer or the like.
  limit_reached,          ///< No descriptors, threads or the like are left.
  too_large,              ///< A line, datagram or message is over its limit.
  permission_denied,      ///< The host, the bridge, `open_beneath` or a certificate check refused.
  address_in_use,         ///< Another socket has the address, or something is at a Unix socket's path.
  address_not_available,  ///< The address is not this machine's, or no local port is left.
  connection_refused,     ///< Nothing listens there.
  connection_reset,       ///< The peer reset the connection.
  connection_aborted,     ///< This side gave the connection up, as when the peer stops answering.
  broken_pipe,            ///< A write came after `close_write`, or after the peer had closed.
  not_connected,
  host_unreachable,
  network_unreachable,  ///< There is no route to the network, or in a browser no bridge.
  name_not_found,
  not_found,       ///< There is no such file or directory.
  already_exists,  ///< The file or the route exists.
  is_a_directory,
  no_space,        ///< The disk is full.
  protocol_error,  ///< The peer broke the rules of the protocol.
  exception,       ///< An exception left a fiber or a `blocking` call.
  io_error,        ///< Any other failure. The message has the host's words.
  other,           ///< A code of the program's own, which `Error::error_code` gives.
};

/// An `Errc` converts to a `std::error_code`, which equals the `std::errc` values that mean the same.
[[nodiscard]] std::error_code make_error_code(Errc code) noexcept;

/// A code, a message such as `dial 127.0.0.1:9000: connection refused`, and what caused it.
///
/// Making or copying one never throws, and a bare code allocates nothing. With no memory left, an error keeps its
/// code and `transferred()`, and goes without the words and causes that it could not store.
class Error {
 public:
  /// `reason` takes the place of the code's own description in the message.
  explicit Error(Errc code, std::string_view reason = {}) noexcept;
  /// The error for an `errno` value.
  explicit Error(std::errc code) noexcept;
  /// The error for a code of the program's own, or of a library's. `code()` is the one for the `std::errc` that it
  /// is equivalent to, or else `other`.
  explicit Error(std::error_code code, std::string_view reason = {}) noexcept;

  Error(const Error& other) noexcept;
  Error(Error&& other) noexcept : brief_(other.brief_), detail_(std::exchange(other.detail_, nullptr)) {}
  Error& operator=(const Error& other) noexcept;
  Error& operator=(Error&& other) noexcept;
  ~Error();

  [[nodiscard]] Errc code() const noexcept { return static_cast<Errc>(brief_.code); }
  [[nodiscard]] std::string message() const;

  /// How many bytes a failed write, `read_exactly` or `copy` had moved.
  [[nodiscard]] std::uint64_t transferred() const noexcept { return brief_.transferred; }

  /// The host's code or the program's that it was made from, or else its cause's. It tests false if there is none.
  [[nodiscard]] std::error_code error_code() const noexcept;
  /// The exception that it was made from, or else its cause's, or null.
  [[nodiscard]] std::exception_ptr exception() const noexcept;
  /// The error that it wraps, or null. It lives as long as this one.
  [[nodiscard]] const Error* cause() const noexcept;

  /// This error with `operation subject: ` in front of its message.
  [[nodiscard]] Error during(std::string_view operation, std::string_view subject = {}) const noexcept;
  /// This error with `transferred()` set. It counts up to 256 TiB.
  [[nodiscard]] Error after(std::uint64_t bytes) const noexcept;
  /// This error with `cause()` set, and `: ` and the cause's message behind its own.
  [[nodiscard]] Error because(const Error& cause) const noexcept;
  /// This error with `error_code()` set, and the same message.
  [[nodiscard]] Error from(std::error_code code) const noexcept;
  /// This error under another code, with this one as its cause. The message ends in the new code's description.
  [[nodiscard]] Error restated_as(Errc code) const noexcept;

  bool operator==(Errc code) const noexcept { return this->code() == code; }
  bool operator==(std::errc code) const noexcept;
  /// Whether it, or any error that it wraps, was made from this code. One from an `Errc` compares as that does.
  bool operator==(const std::error_code& code) const noexcept;

 private:
  friend struct detail::Access;
  struct Detail;

  /// What an error holds without allocating.
  struct Brief {
    std::uint64_t code : 8;
    std::uint64_t errno_value : 8 = 0;
    std::uint64_t transferred : 48 = 0;
  };

  Error(const std::exception_ptr& exception, std::string_view what) noexcept;

  Brief brief_;
  Detail* detail_ = nullptr;  // Copies share it, and none changes it.
};

/// A value or an `Error`.
template <class T = void>
using Result = std::expected<T, Error>;

namespace detail {

template <class T>
struct Unwrapped {
  using type = T;
};
template <class T>
struct Unwrapped<Result<T>> {
  using type = T;
};

}  // namespace detail

/// `T`, for a function that returns `T` or `Result<T>`.
template <class Function, class... Arguments>
using ValueOf = detail::Unwrapped<std::remove_cvref_t<std::invoke_result_t<Function, Arguments...>>>::type;

/// A failure that converts to any `Result`.
[[nodiscard]] inline std::unexpected<Error> fail(Error error) { return std::unexpected<Error>(std::move(error)); }
[[nodiscard]] std::unexpected<Error> fail(Errc code, std::string_view reason = {}) noexcept;
[[nodiscard]] std::unexpected<Error> fail(std::error_code code, std::string_view reason = {}) noexcept;

}  // namespace polder

template <>
struct std::is_error_code_enum<polder::Errc> : std::true_type {};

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
