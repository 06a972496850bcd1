#pragma once

#include <sys/socket.h>

#include "backends/sockets/socket_address.hpp"
#include "backends/system/system_call.hpp"
#include "tests/support/support.hpp"

namespace polder::testing {

/// A blocking socket that Polder knows nothing about, connected to the listener.
inline detail::Descriptor connect_raw(const TcpListener& listener) {
  detail::Descriptor raw(socket(detail::to_domain(listener.address().family()), SOCK_STREAM, 0));
  const detail::SocketAddress address(listener.address());
  EXPECT_EQ(connect(raw.get(), address.get(), address.size), 0);
  return raw;
}

}  // namespace polder::testing
