// A message on the wire: a flag for compression, four bytes of length, and that many bytes.
#pragma once

#include <array>
#include <polder/grpc/common.hpp>

#include "http/message/bodies.hpp"

namespace polder::grpc::detail {

/// It views the message, so that a large one can be written without a copy.
struct Framed {
  [[nodiscard]] std::string_view payload() const { return smaller ? *smaller : plain; }
  [[nodiscard]] std::string joined() const { return std::string(prefix).append(payload()); }

  std::string prefix{};
  std::string_view plain;
  std::optional<std::string> smaller{};
};

/// With `compresses`, it is in gzip if that makes it smaller.
[[nodiscard]] Result<Framed> frame(std::string_view message, bool compresses);

/// Takes messages from a body. A failure of the source loses nothing, and any other lasts.
class MessageReader {
 public:
  MessageReader(http::detail::Source source, std::size_t max_size) : source_(std::move(source)), max_size_(max_size) {}

  /// Gives nothing at the end.
  [[nodiscard]] Result<std::optional<std::string>> next();

  /// What `grpc-encoding` says.
  std::string encoding;

 private:
  Result<bool> read_prefix();
  Result<> read_payload(std::size_t size);
  Result<std::string> decode(std::string payload) const;
  [[nodiscard]] Error too_large() const;

  const http::detail::Source source_;
  const std::size_t max_size_;
  std::array<std::byte, 5> prefix_{};
  std::size_t prefix_size_ = 0;
  std::string payload_;  // It may be longer, to be read into.
  std::size_t payload_size_ = 0;
  std::optional<Error> failure_;
};

/// The message of a peer that must send exactly one. `first` keeps it, in case the wait for the end is cancelled.
template <class Next>
Result<std::string> only_message(Next next, std::optional<std::string>& first) {
  if (!first) {
    POLDER_TRY_ASSIGN(first, next());
  }
  if (!first) return fail(Code::unimplemented, "the method takes one message each way, and there was none");
  POLDER_TRY_ASSIGN(const auto another, next());
  if (another) return fail(Code::unimplemented, "the method takes one message each way, and there were more");
  return *std::exchange(first, std::nullopt);
}

}  // namespace polder::grpc::detail
