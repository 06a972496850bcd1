#pragma once

#include <polder/stream.hpp>
#include <vector>

namespace polder::support {

/// Ends the stream, and drops input until the peer ends it too, for at most two seconds. Closing a
/// socket with input unread resets it, which can destroy the last words sent before the peer reads them.
inline void linger(Stream& stream) {
  stream.set_deadline(std::chrono::seconds(2));
  if (!stream.close_write()) return;
  std::vector<std::byte> dropped(4096);
  while (stream.read(dropped).value_or(0) != 0) {
  }
}

}  // namespace polder::support
