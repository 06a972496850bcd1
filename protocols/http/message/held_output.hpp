#pragma once

#include <polder/byte_buffer.hpp>
#include <polder/group.hpp>
#include <polder/stream.hpp>
#include <polder/sync.hpp>

namespace polder::http::detail {

/// Bytes that wait for more to join them. A fiber of its own is ready to send them all the while, so they leave as soon
/// as their owner waits for anything, or another worker is free.
class HeldOutput {
 public:
  explicit HeldOutput(Stream& stream) : stream_(stream) {}

  /// Gives false, and takes nothing, if it would then hold `most` bytes, or has failed, or is sending.
  [[nodiscard]] bool try_add(Bytes bytes, std::size_t most, Duration write_timeout);
  /// Whether a `flush` may have anything to do. For the owner.
  [[nodiscard]] bool is_in_use() const { return is_in_use_; }
  /// Sends what it holds. After `cancelled` it still holds the rest, and any other failure lasts.
  [[nodiscard]] Result<> flush();

 private:
  Result<> send();

  Stream& stream_;
  bool is_in_use_ = false;

  Mutex turn_;  // Guards the next five, and writing.
  ByteBuffer bytes_;
  Duration write_timeout_;
  bool is_due_ = false;  // Even with no bytes, since TLS may still hold the tail of what it took.
  bool has_sender_ = false;
  std::optional<Error> failure_;

  Group sender_;
};

}  // namespace polder::http::detail
