// Socket calls that POSIX and Winsock make alike.
#pragma once

#include "backends/sockets/socket_address.hpp"
#include "runtime/io/network.hpp"

namespace polder::detail {

#ifdef _WIN32
using NativeSocket = SOCKET;
#else
using NativeSocket = int;
#endif

/// Binds a new UDP socket, and connects it or has it join its group.
Result<> set_up_udp(NativeSocket socket, const UdpSetup& setup);

struct SocketFacts {
  Family family = Family::ipv4;
  std::optional<Address> peer;
};

/// Fails with `invalid_argument` unless it is a socket of that kind.
Result<SocketFacts> check_socket(NativeSocket socket, Adopted kind);

}  // namespace polder::detail
