#pragma once

#include <sys/uio.h>

#include <algorithm>
#include <cstring>
#include <polder/byte_buffer.hpp>
#include <span>

namespace polder::detail::posix {

/// The caller's memory in a transfer, from the point that it has reached.
class Pieces {
 public:
  explicit Pieces(std::span<const iovec> pieces) : rest_(pieces) {
    for (const iovec& piece : pieces) size_ += piece.iov_len;
  }

  [[nodiscard]] std::size_t size() const { return size_; }

  /// Steps over up to `most` bytes that lie together, and gives them. There must be some left.
  std::span<std::byte> take(std::size_t most) {
    for (; offset_ == rest_.front().iov_len; offset_ = 0) rest_ = rest_.subspan(1);
    const std::span taken(static_cast<std::byte*>(rest_.front().iov_base) + offset_,
                          std::min(most, rest_.front().iov_len - offset_));
    offset_ += taken.size();
    size_ -= taken.size();
    return taken;
  }

  /// Copies as many of the bytes as fit, and gives their count.
  std::size_t fill(Bytes bytes) {
    const std::size_t count = std::min(bytes.size(), size_);
    for (Bytes rest = bytes.first(count); !rest.empty();) {
      const std::span into = take(rest.size());
      std::memcpy(into.data(), rest.data(), into.size());
      rest = rest.subspan(into.size());
    }
    return count;
  }

  /// Appends the next `count` bytes. If memory runs out, it takes none.
  void move_to(ByteBuffer& buffer, std::size_t count) {
    buffer.prepare(count);
    for (const std::size_t end = buffer.size() + count; buffer.size() < end;) buffer.append(take(end - buffer.size()));
  }

 private:
  std::span<const iovec> rest_;
  std::size_t offset_ = 0;
  std::size_t size_ = 0;
};

}  // namespace polder::detail::posix
