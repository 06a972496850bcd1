#pragma once

#include <algorithm>
#include <atomic>
#include <memory>
#include <polder/buffered_reader.hpp>

namespace polder::http::detail {

/// A connection after `101 Switching Protocols`, or a tunnel. It starts with what was read past the HTTP message.
class SwitchedStream final : public Stream {
 public:
  /// `owner`, if any, keeps `stream` alive.
  SwitchedStream(Stream& stream, Bytes unread, std::shared_ptr<void> owner = {})
      : owner_(std::move(owner)), stream_(stream), unread_(as_text(unread)) {
    stream.set_deadline(Deadline::never());
  }

  Result<std::size_t> read(std::span<std::byte> into) override {
    if (taken_ < unread_.size()) POLDER_TRY(stream_.read({}));  // For its checks: closed, late or cancelled.
    for (std::size_t start = taken_; start < unread_.size();) {
      const Bytes part = as_bytes(std::string_view(unread_).substr(start, into.size()));
      if (!taken_.compare_exchange_weak(start, start + part.size())) continue;
      std::copy_n(part.data(), part.size(), into.data());
      return part.size();
    }
    return stream_.read(into);
  }

  Result<> write_vectored(std::span<const Bytes> pieces) override { return stream_.write_vectored(pieces); }
  Result<> write_file(File& file, std::uint64_t offset, std::uint64_t length) override {
    return stream_.write_file(file, offset, length);
  }
  Result<> close_write() override { return stream_.close_write(); }
  void close() override { stream_.close(); }
  void abort() override { stream_.abort(); }
  [[nodiscard]] bool can_abort() const override { return stream_.can_abort(); }
  Result<bool> wait_readable(Deadline until) override {
    return taken_ < unread_.size() ? true : stream_.wait_readable(until);
  }
  Trigger when_readable() override { return taken_ < unread_.size() ? Trigger(Time()) : stream_.when_readable(); }
  Result<HangUp> wait_for_hang_up(HangUp extent) override { return stream_.wait_for_hang_up(extent); }
  [[nodiscard]] Result<Address> peer_address() const override { return stream_.peer_address(); }
  [[nodiscard]] const Security* security() const override { return stream_.security(); }
  void set_read_deadline(Deadline deadline) override { stream_.set_read_deadline(deadline); }
  void set_write_deadline(Deadline deadline) override { stream_.set_write_deadline(deadline); }

 private:
  const std::shared_ptr<void> owner_;
  Stream& stream_;
  const std::string unread_;
  std::atomic<std::size_t> taken_ = 0;
};

}  // namespace polder::http::detail
