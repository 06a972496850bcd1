#include "grpc/messages.hpp"

#include "http/message/gzip.hpp"
#include "support/host.hpp"

namespace polder::grpc::detail {

namespace {

// A message's memory grows with what has arrived, and not with what the peer promises: to eight times that, or this.
constexpr std::size_t first_room = std::size_t{32} * 1024;

std::unexpected<Error> cut_short() { return fail(Code::internal, "the stream ends inside a message"); }

}  // namespace

Result<Framed> frame(std::string_view message, bool compresses) {
  Framed framed{.plain = message};
  if (compresses) {
    POLDER_TRY_ASSIGN(framed.smaller, http::detail::compress_whole(message, http::detail::Wrapping::gzip));
  }
  const std::size_t size = framed.payload().size();
  if (size > INT32_MAX) return fail(Code::resource_exhausted, "a message has less than 2 GiB");
  framed.prefix = framed.smaller ? '\1' : '\0';
  for (const unsigned shift : {24U, 16U, 8U, 0U}) framed.prefix += static_cast<char>(size >> shift);
  return framed;
}

Error MessageReader::too_large() const {
  return Error(Code::resource_exhausted, "a message is larger than " + std::to_string(max_size_) + " bytes");
}

// Gives false at the end of the body.
Result<bool> MessageReader::read_prefix() {
  while (prefix_size_ < prefix_.size()) {
    POLDER_TRY_ASSIGN(const std::size_t count, source_(std::span(prefix_).subspan(prefix_size_)));
    if (count == 0) return prefix_size_ == 0 ? Result<bool>(false) : cut_short();
    prefix_size_ += count;
  }
  return true;
}

Result<> MessageReader::read_payload(std::size_t size) {
  while (payload_size_ < size) {
    if (payload_size_ == payload_.size()) {
      const std::size_t room =
          payload_size_ > size / 8 ? size : std::min(size, std::max(first_room, 8 * payload_size_));
      support::expect_blocks_of(room);
      payload_.resize(room);
    }
    POLDER_TRY_ASSIGN(const std::size_t count,
                      source_(std::as_writable_bytes(std::span(payload_)).subspan(payload_size_)));
    if (count == 0) return cut_short();
    payload_size_ += count;
  }
  return {};
}

Result<std::string> MessageReader::decode(std::string payload) const {
  if (prefix_[0] == std::byte{0}) return payload;
  if (prefix_[0] != std::byte{1} || encoding != "gzip")
    return fail(Code::internal, "a message is compressed, but not as its call says");
  Result<std::string> plain = http::detail::decompress_whole(payload, http::detail::Wrapping::gzip, max_size_);
  if (plain || plain.error() == Errc::out_of_memory) return plain;
  return fail(plain.error() == Errc::too_large ? too_large() : Error(Code::internal, plain.error().message()));
}

Result<std::optional<std::string>> MessageReader::next() {
  if (failure_) return fail(*failure_);
  POLDER_TRY_ASSIGN(const bool has_more, read_prefix());
  if (!has_more) return std::nullopt;
  std::size_t size = 0;
  for (const std::byte byte : std::span(prefix_).subspan(1)) size = size << 8U | std::to_integer<std::size_t>(byte);
  if (size > max_size_) return fail(too_large());
  POLDER_TRY(read_payload(size));
  prefix_size_ = payload_size_ = 0;
  Result<std::string> message = allocating([this] { return decode(std::exchange(payload_, {})); });
  if (!message) failure_ = message.error();
  return message;
}

}  // namespace polder::grpc::detail
