#include "http/server/wire_exchange.hpp"

#include <polder/fiber.hpp>

#include "http/message/output.hpp"

namespace polder::http::detail {

void WireExchange::reset() {
  stage_ = Stage::blank;
  status = 0;
  bytes_sent = discarded_ = 0;
}

Result<std::size_t> WireExchange::read(std::span<std::byte> into) {
  Result<std::size_t> count = wire_.read(into);
  bytes_received += count.value_or(0);
  return count;
}

Result<> WireExchange::begin(ResponseHead head) {
  if (stage_ != Stage::blank) return misuse("the response's body has already begun");
  if (head.status < 200 || head.status > 599) return misuse("a response's status must be from 200 to 599");
  const bool is_empty = head.status == 205;  // It has a body, but one with nothing in it.
  if (is_empty) head.body_size = 0;
  stage_ = has_body(head.status, wire_.head().method) && !is_empty ? Stage::body : Stage::bodiless;
  status = head.status;
  left_ = head.body_size;
  return wire_.begin(head);
}

Result<> WireExchange::write(Bytes bytes) {
  if (stage_ == Stage::blank) return misuse("a filter wrote before its begin");
  if (stage_ == Stage::answered_head) return fail(Errc::closed, "this response has no body");
  if (stage_ == Stage::bodiless) {
    // The head goes out when it would have with the body, or an endless stream would never wait or fail.
    discarded_ += bytes.size();
    return discarded_ >= Output::usual_batch_size ? flush() : Result<>();
  }
  POLDER_TRY(spend(left_, bytes.size()));
  POLDER_TRY(wire_.write(bytes));
  bytes_sent += bytes.size();
  return {};
}

Result<> WireExchange::write_file(File& file, std::uint64_t offset, std::uint64_t length) {
  if (omits_body()) return {};
  POLDER_TRY(spend(left_, length));
  Result<> written = wire_.write_file(file, offset, length);
  bytes_sent += written ? length : written.error().transferred();
  if (!written && left_) *left_ += length;  // So that it cannot end as if it were whole.
  return written;
}

Result<> WireExchange::flush() {
  if (stage_ == Stage::blank) return {};
  if (stage_ == Stage::bodiless) stage_ = Stage::answered_head;
  if (!flushes_for_reader) return wire_.flush();
  return with_watcher([this] { return wire_.wait_for_input(); }, [this] { return wire_.flush(); });
}

Result<> WireExchange::end(Headers& trailers) {
  if (stage_ == Stage::blank) return misuse("a filter ended before its begin");
  if (omits_body()) trailers.clear();
  if (!omits_body()) POLDER_TRY(check_spent(left_));
  return wire_.end(trailers);
}

}  // namespace polder::http::detail
