#pragma once

#include <polder/fiber.hpp>

namespace polder::support {

/// If the fiber is cancelled, gives `send` a last moment all the same. That is enough if the socket has room.
template <class Send>
void send_despite_cancel(Send send) {
  if (is_cancelled()) static_cast<void>(shielded([&] { return with_timeout(std::chrono::milliseconds(100), send); }));
}

}  // namespace polder::support
