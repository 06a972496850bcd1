#include "http/message/output.hpp"

#include <polder/file.hpp>
#include "http/message/head.hpp"
#include "support/text.hpp"

namespace polder::http::detail {

// Calls `attempt` with how much has gone out so far, again after each timeout in which some more did.
template <class Attempt>
Result<> Output::persist(Attempt attempt) {
  if (failure_) return fail(*failure_);
  for (std::uint64_t sent = 0;;) {
    stream_.set_write_deadline(timeout_);
    const Result<> written = attempt(sent);
    was_interrupted_ = !written;
    has_sent_ |= written || written.error().transferred() != 0;
    if (written) return {};
    sent += written.error().transferred();
    if (written.error() != Errc::timed_out || written.error().transferred() == 0) {
      return fail(failure_.emplace(written.error().after(sent)));
    }
  }
}

void Output::restart() {
  clear_and_trim(pending_);
  is_committed_ = has_sent_ = false;
  batch_size = usual_batch_size;
}

Result<> Output::send_with(Bytes tail) {
  if (failure_) return fail(*failure_);
  if (pending_.empty() && tail.empty() && !was_interrupted_) return {};
  is_committed_ = true;
  const Bytes unsent = as_bytes(pending_).subspan(std::min(sent_of_pending_, pending_.size()));
  Result<> written = persist([&](std::uint64_t sent) {
    const std::size_t of_pending = std::min(static_cast<std::size_t>(sent), unsent.size());
    const std::array pieces{unsent.subspan(of_pending), tail.subspan(static_cast<std::size_t>(sent) - of_pending)};
    return stream_.write_vectored(std::span(pieces).first(tail.empty() ? 1 : 2));
  });
  if (!written && written.error() == Errc::cancelled && tail.empty()) {
    failure_.reset();
    pending_.erase(0, sent_of_pending_ + static_cast<std::size_t>(written.error().transferred()));
  } else {
    pending_.clear();
  }
  sent_of_pending_ = 0;
  return written;
}

Result<> Output::send_first_byte(char byte) {
  if (failure_ || sent_of_pending_ != 0) return {};
  Result<> written =
      persist([&](std::uint64_t sent) { return stream_.write_all(std::string_view(&byte, sent == 0 ? 1 : 0)); });
  sent_of_pending_ = written ? 1 : static_cast<std::size_t>(written.error().transferred());
  if (!written && written.error() == Errc::cancelled) failure_.reset();
  return written;
}

Result<> Output::send_ahead(std::string_view message) {
  message.remove_prefix(std::exchange(sent_of_pending_, 0));
  return persist([&](std::uint64_t sent) { return stream_.write_all(message.substr(static_cast<std::size_t>(sent))); });
}

Result<> Output::write(Bytes bytes) {
  if (pending_.size() + bytes.size() >= batch_size || failure_) return send_with(bytes);
  support::append_all(pending_, as_text(bytes));
  return {};
}

Result<> Output::write_chunk(Bytes bytes) {
  if (bytes.empty()) return {};
  support::append_all(pending_, support::Digits(bytes.size(), 16).view(), "\r\n");
  POLDER_TRY(write(bytes));
  pending_ += "\r\n";
  return {};
}

Result<> Output::write_file(File& file, std::uint64_t offset, std::uint64_t length) {
  if (length > batch_size) {
    POLDER_TRY(flush());
    return persist([&](std::uint64_t sent) {
      return sent == length ? stream_.write_all(Bytes{}) : stream_.write_file(file, offset + sent, length - sent);
    });
  }
  // Copying a small file costs less than a second packet.
  const std::size_t start = pending_.size();
  pending_.resize(start + static_cast<std::size_t>(length));
  Result<> read =
      read_exactly(FileRange(file, offset, length), std::as_writable_bytes(std::span(pending_)).subspan(start));
  if (read) return {};
  pending_.resize(start);
  return fail(read.error().after(0));
}

}  // namespace polder::http::detail
