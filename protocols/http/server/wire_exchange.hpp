#pragma once

#include "http/server/wire.hpp"

namespace polder::http::detail {

[[nodiscard]] inline std::unexpected<Error> misuse(std::string_view cause) {
  return fail(Errc::invalid_argument, cause);
}

/// Counts `size` bytes against what is `left` of a body's declared size, if it has one.
[[nodiscard]] inline Result<> spend(std::optional<std::uint64_t>& left, std::uint64_t size) {
  if (left.value_or(size) < size) return misuse("the response's body is longer than its Content-Length");
  if (left) *left -= size;
  return {};
}

[[nodiscard]] inline Result<> check_spent(std::optional<std::uint64_t> left) {
  if (left.value_or(0) != 0) return misuse("the response's body is shorter than its Content-Length");
  return {};
}

/// The innermost `Exchange`, below all filters. It checks their response against HTTP's rules, and counts the bytes.
class WireExchange final : public Exchange {
 public:
  explicit WireExchange(Wire& wire) : wire_(wire) {}

  /// For another response.
  void reset();

  Result<std::size_t> read(std::span<std::byte> into) override;
  bool has_input() override { return wire_.has_input(); }
  [[nodiscard]] std::optional<std::uint64_t> body_size() const override { return wire_.body_size(); }

  Result<> begin(ResponseHead head) override;
  Result<> write(Bytes bytes) override;
  Result<> write_file(File& file, std::uint64_t offset, std::uint64_t length) override;
  Result<> flush() override;
  Result<> end(Headers& trailers) override;

  /// Whether the response may have no body.
  [[nodiscard]] bool omits_body() const { return stage_ == Stage::bodiless || has_answered_head(); }
  /// Whether such a response has gone out whole, so that writing more is in vain.
  [[nodiscard]] bool has_answered_head() const { return stage_ == Stage::answered_head; }

  unsigned status = 0;
  std::uint64_t bytes_sent = 0;
  std::uint64_t bytes_received = 0;
  /// Makes `flush` give way to input. A client may read nothing until it has sent all.
  bool flushes_for_reader = false;

 private:
  enum class Stage : std::uint8_t { blank, body, bodiless, answered_head };

  Wire& wire_;
  Stage stage_ = Stage::blank;
  std::optional<std::uint64_t> left_;
  std::size_t discarded_ = 0;  // Of a body that is left out.
};

}  // namespace polder::http::detail
