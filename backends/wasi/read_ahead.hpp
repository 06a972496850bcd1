#pragma once

#include <algorithm>
#include <polder/byte_buffer.hpp>

namespace polder::detail {

/// On WASI only a read shows whether bytes or the end have come. What is read for that purpose waits here for the
/// program's next read. A hang-up behind a full one shows once the program has read some.
class ReadAhead : public ByteBuffer {
 public:
  [[nodiscard]] bool is_full() const { return size() >= most; }
  /// How much to ask the host for.
  [[nodiscard]] std::size_t next_read_size() const { return std::min(size() + 1024, most - size()); }

 private:
  static constexpr std::size_t most = std::size_t{64} * 1024;
};

}  // namespace polder::detail
