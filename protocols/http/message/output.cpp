#include "http/message/output.hpp"

#include <polder/file.hpp>

#include "http/message/head.hpp"
#include "http/message/patient_write.hpp"
#include "support/host.hpp"
#include "support/last_moment.hpp"
#include "support/text.hpp"

namespace polder::http::detail {

template <class Attempt>
Result<> Output::persist(Attempt attempt) {
  if (failure_) return fail(*failure_);
  Result<> written = flush_held();
  if (written) written = write_patiently(stream_, timeout_, attempt);
  was_interrupted_ = !written;
  has_sent_ |= written || written.error().transferred() != 0;
  if (!written) failure_ = written.error();
  return written;
}

Result<> Output::flush_held() { return held_ && held_->is_in_use() ? held_->flush() : Result<>(); }

bool Output::try_to_hold() {
  if (failure_ || was_interrupted_ || sent_of_pending_ != 0) return false;
  if (!held_ && !allocating([this] { held_ = std::make_unique<HeldOutput>(stream_); })) return false;
  if (!held_->try_add(as_bytes(pending_), usual_batch_size, timeout_)) return false;
  pending_.clear();
  is_committed_ = has_sent_ = true;
  return true;
}

Result<> Output::hold() { return try_to_hold() ? Result<>() : flush(); }

Result<> Output::flush() {
  if (!held_ || !held_->is_in_use()) return send_with({});
  static_cast<void>(try_to_hold());  // So that one write takes both.
  Result<> flushed = flush_held();
  if (!flushed && flushed.error() != Errc::cancelled) failure_ = flushed.error();
  return flushed ? send_with({}) : flushed;
}

void Output::send_held() {
  const auto send = [this] { return flush_held(); };
  if (!send()) support::send_despite_cancel(send);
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

// So that the message's last write is a whole piece, however it ends.
Result<> Output::send_all_but_a_piece(Bytes tail) {
  const std::size_t of_tail = std::min(tail.size(), whole_piece);
  const std::size_t start = pending_.size() - (whole_piece - of_tail);
  std::string kept;
  support::append_all(kept, std::string_view(pending_).substr(start), as_text(tail.last(of_tail)));
  pending_.resize(start);
  Result<> sent = send_with(tail.first(tail.size() - of_tail));
  if (!sent) failure_ = sent.error();
  pending_ = std::move(kept);
  return sent;
}

Result<> Output::write(Bytes bytes) {
  const std::size_t size = pending_.size() + bytes.size();
  if (failure_ || (size >= batch_size && !support::delays_small_writes())) return send_with(bytes);
  if (size >= std::max(batch_size, 2 * whole_piece)) return send_all_but_a_piece(bytes);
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
  // Copying a small file costs less than a second packet. Of a large one, only a plain socket needs no copy.
  const bool is_copied = stream_.security() || support::delays_small_writes();
  const std::size_t start = pending_.size();
  const std::size_t first = length <= batch_size || is_copied ? next_piece_of(length) : 0;
  pending_.resize(start + first);
  if (const Result<> read =
          read_exactly(FileRange(file, offset, first), std::as_writable_bytes(std::span(pending_)).subspan(start));
      !read) {
    pending_.resize(start);
    return fail(read.error().after(0));
  }
  if (length <= batch_size) return {};
  if (const Result<> flushed = flush(); !flushed) return fail(flushed.error().after(0));
  if (first == length) return {};
  clear_and_trim(pending_);
  const Result<> written = persist([&](std::uint64_t sent) {
    sent += first;
    return sent == length ? stream_.write_all(Bytes{}) : stream_.write_file(file, offset + sent, length - sent);
  });
  if (!written) return fail(written.error().after(first + written.error().transferred()));
  return {};
}

}  // namespace polder::http::detail
