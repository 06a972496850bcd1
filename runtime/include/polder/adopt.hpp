// Takes over descriptors that something else has opened. These need `Capability::foreign_descriptors`.
//
// On success the descriptor is Polder's: it becomes non-blocking, and its number is no longer valid. On failure it
// stays the caller's. One of another kind fails with `invalid_argument`. On Windows it is a `SOCKET`.
#pragma once

#include <cstdint>
#include <polder/tcp.hpp>
#include <polder/udp.hpp>
#include <polder/unix.hpp>
#include <vector>

namespace polder {

/// These two get the options that Polder's own start with.
[[nodiscard]] Result<TcpStream> adopt_tcp_stream(std::intptr_t descriptor);
[[nodiscard]] Result<TcpListener> adopt_tcp_listener(std::intptr_t descriptor);

[[nodiscard]] Result<UdpSocket> adopt_udp_socket(std::intptr_t descriptor);

/// Closing it leaves the socket's file. Not on Windows.
[[nodiscard]] Result<UnixListener> adopt_unix_listener(std::intptr_t descriptor);
/// A Unix-domain connection, or one end of a pipe. Not on Windows.
[[nodiscard]] Result<HostStream> adopt_stream(std::intptr_t descriptor);

/// The descriptors that systemd's socket activation has passed to this process, in the order of its unit. Only the
/// first call gives them, and without activation there are none.
[[nodiscard]] Result<std::vector<std::intptr_t>> take_activated_sockets();

}  // namespace polder
