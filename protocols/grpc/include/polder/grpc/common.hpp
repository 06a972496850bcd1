// What gRPC's two sides share.
#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <polder/allocating.hpp>
#include <polder/error.hpp>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

namespace polder::grpc {

/// A call's status. Return `fail(Code::not_found, "message")` from a method, and compare a client's error with `==`.
enum class Code : std::uint8_t {
  ok,
  cancelled,
  unknown,
  invalid_argument,
  deadline_exceeded,  ///< Such an error also equals `Errc::timed_out`.
  not_found,
  already_exists,
  permission_denied,
  resource_exhausted,
  failed_precondition,
  aborted,
  out_of_range,
  unimplemented,
  internal,
  unavailable,
  data_loss,
  unauthenticated,
};

[[nodiscard]] std::error_code make_error_code(Code code) noexcept;

/// The one that the error was made from. Else it is the nearest to a cancel, a timeout or a limit, or `unknown`.
[[nodiscard]] Code code_of(const Error& error);

/// Names and values, in order. A name is sent in lower case. One that ends in `-bin` may have any bytes for its value,
/// and the others printable ASCII.
struct Metadata {
  /// The first value of that name, in any case.
  [[nodiscard]] std::optional<std::string_view> get(std::string_view name) const;
  void add(std::string name, std::string value) { entries.emplace_back(std::move(name), std::move(value)); }

  std::vector<std::pair<std::string, std::string>> entries{};
};

struct Options {
  /// For each message that arrives, also once it is decompressed. Past it: `resource_exhausted`.
  std::size_t max_message_size = std::size_t{4} * 1024 * 1024;
  /// Whether to send in gzip. A server does so only for a client that accepts it. Both sides always accept it.
  bool compresses = false;
};

/// A class that `protoc` has generated, or one with the same two methods.
template <class T>
concept Protobuf = requires(T& message, std::string& bytes) {
  { message.SerializeToString(&bytes) } -> std::same_as<bool>;
  { message.ParseFromString(bytes) } -> std::same_as<bool>;
};

/// What a call can receive. It can send these too, and a `std::string_view`.
template <class T>
concept Message = Protobuf<T> || std::same_as<T, std::string>;

}  // namespace polder::grpc

template <>
struct std::is_error_code_enum<polder::grpc::Code> : std::true_type {};

namespace polder::grpc::detail {

/// Calls `use` with the message's bytes.
template <class T, class Use>
auto with_bytes_of(const T& message, Use use) {
  return allocating([&]() -> decltype(use("")) {
    if constexpr (Protobuf<T>) {
      std::string bytes;
      if (!message.SerializeToString(&bytes)) return fail(Code::internal, "a message cannot be serialised");
      return use(bytes);
    } else {
      return use(message);
    }
  });
}

template <Message T>
Result<T> parse(Result<std::string> bytes) {
  if constexpr (Protobuf<T>) {
    if (!bytes) return fail(std::move(bytes).error());
    return allocating([&]() -> Result<T> {
      T message;
      if (!message.ParseFromString(*bytes)) return fail(Code::internal, "a message cannot be parsed");
      return message;
    });
  } else {
    return bytes;
  }
}

template <Message T>
Result<std::optional<T>> parse_if_any(Result<std::optional<std::string>> received) {
  POLDER_TRY_ASSIGN(std::optional<std::string> bytes, std::move(received));
  if (!bytes) return std::nullopt;
  return parse<T>(*std::move(bytes));
}

}  // namespace polder::grpc::detail
