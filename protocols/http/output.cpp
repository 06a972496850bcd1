#include "http/output.hpp"

#include <polder/file.hpp>

#include "support/text.hpp"

namespace polder::http::detail {

// Calls `attempt` with how much has gone out so far, again after each timeout in which some more did.
template <class Attempt>
Result<> Output::persist(Attempt attempt) {
  ++writes_;
  for (std::uint64_t sent = 0; !failure_;) {
    stream_.set_write_deadline(timeout_);
    const Result<> written = attempt(sent);
    if (written) return {};
    sent += written.error().transferred();
    if (written.error() != Errc::timed_out || written.error().transferred() == 0) failure_ = written.error();
  }
  return fail(*failure_);
}

Result<> Output::send_with(Bytes tail) {
  if (pending_.empty() && tail.empty() && !failure_) return {};
  Result<> written = persist([&](std::uint64_t sent) {
    const std::size_t of_pending = std::min(static_cast<std::size_t>(sent), pending_.size());
    const std::array pieces{as_bytes(pending_).subspan(of_pending),
                            tail.subspan(static_cast<std::size_t>(sent) - of_pending)};
    return stream_.write_vectored(std::span(pieces).first(tail.empty() ? 1 : 2));
  });
  pending_.clear();
  return written;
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
      // TLS may still hold the tail of what it took, and sends that with any write.
      return sent == length ? stream_.write_all(Bytes{}) : stream_.write_file(file, offset + sent, length - sent);
    });
  }
  // Copying a small file costs less than a second packet.
  const std::size_t start = pending_.size();
  pending_.resize(start + static_cast<std::size_t>(length));
  for (auto room = std::as_writable_bytes(std::span(pending_)).subspan(start); !room.empty();) {
    const Result<std::size_t> count = file.read_at(offset + length - room.size(), room);
    if (count.value_or(0) == 0) {
      pending_.resize(start);
      return count ? fail(Errc::unexpected_end, "the file is shorter than the range to send") : fail(count.error());
    }
    room = room.subspan(*count);
  }
  return {};
}

}  // namespace polder::http::detail
