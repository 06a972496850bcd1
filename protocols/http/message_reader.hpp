#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <polder/buffered_reader.hpp>
#include <polder/http/headers.hpp>

namespace polder::http::detail {

/// All of a request or a response but its body.
struct Head {
  std::string method;
  std::string target;
  unsigned status = 0;
  bool is_http_1_0 = false;
  bool keeps_alive = false;
  Headers headers;
  /// The size of the body that follows, unless it is chunked or lasts until the stream ends.
  std::optional<std::uint64_t> body_size;
};

/// Reads one message after another from a stream. A call that fails for want of input can be repeated.
class MessageReader {
 public:
  /// `before_wait` runs before each read of `source`, so that the owner can flush and set a deadline.
  MessageReader(Stream& source, std::size_t max_head_size, std::function<Result<>()> before_wait);
  ~MessageReader();

  [[nodiscard]] Result<> read_request();
  [[nodiscard]] Result<> read_response(bool answers_head_request);
  [[nodiscard]] Head& head() { return head_; }

  /// Zero means the end of the body, or that `into` is empty.
  [[nodiscard]] Result<std::size_t> read_body(std::span<std::byte> into);
  [[nodiscard]] bool body_has_ended() const { return framing_ == Framing::none; }
  /// How much of the body is still to come, if that is known.
  [[nodiscard]] std::optional<std::uint64_t> body_left() const;
  /// Drops the rest of the body. Gives up after `limit` bytes, and says whether it reached the end.
  bool skip_body(std::uint64_t limit);

  /// After `protocol_error` or `too_large`, the status with which a server refuses the message.
  [[nodiscard]] unsigned refusal() const { return refusal_; }

  [[nodiscard]] BufferedReader& input() { return input_; }

 private:
  enum class Framing : std::uint8_t { none, sized, chunked, until_end };
  struct Parsers;

  template <class Parser>
  Result<> parse_head(Parser& parser);
  Result<std::size_t> wait_for_head();
  Result<> check_transfer_coding(bool is_chunked);
  Result<std::size_t> read_chunked(std::span<std::byte> into);
  Result<> fill();
  std::unexpected<Error> refuse(unsigned status, std::string_view cause);

  BufferedReader input_;
  std::size_t max_head_size_;
  std::function<Result<>()> before_wait_;
  std::unique_ptr<Parsers> parsers_;
  Head head_;
  Framing framing_ = Framing::none;
  std::uint64_t left_ = 0;
  unsigned refusal_ = 0;
};

/// Collects what `read` gives. Fails with `too_large` past `limit`, and at once if `expected` is past it.
[[nodiscard]] Result<std::string> read_whole_body(const std::function<Result<std::size_t>(std::span<std::byte>)>& read,
                                                  std::optional<std::uint64_t> expected, std::size_t limit);

}  // namespace polder::http::detail
