// The calls that differ between Linux, macOS and FreeBSD. Every descriptor that they make is
// non-blocking and closed on exec, and no write to one raises `SIGPIPE`.
#pragma once

#include <algorithm>
#include <cstdint>
#include <polder/stream.hpp>
#include <utility>

#include "backends/sockets/socket_address.hpp"
#include "backends/system/system_call.hpp"
#include "runtime/io/network.hpp"

namespace polder::detail {

Result<Descriptor> open_socket(int domain, int type);
Result<Descriptor> accept_socket(int listener, SocketAddress& peer);
/// The reading end, then the writing end.
Result<std::pair<Descriptor, Descriptor>> open_pipe_ends();

/// Of a user's descriptor. It keeps that one's flags.
Result<Descriptor> duplicate_descriptor(std::intptr_t original);

Result<> set_socket_flag(int socket, int level, int name, int value);
Result<> set_socket_option(int socket, SocketOption option, int value);
/// What `TcpStream` promises.
Result<> set_tcp_defaults(int socket);
/// For a descriptor that something else has made.
Result<> make_non_blocking(int descriptor);
/// For a child's end of a pipe, which is to block and to raise `SIGPIPE`.
Result<> make_ordinary(int pipe);

// macOS refuses a call whose lengths add up to more than `INT_MAX`.
inline constexpr std::size_t largest_write = std::size_t{1} << 30U;

inline constexpr int send_flags = MSG_NOSIGNAL;

ssize_t send_gathered(int socket, std::span<const Bytes> pieces);

/// Inline, since each return after a system call is mispredicted.
[[gnu::always_inline]] inline Result<std::size_t> send_pieces(int socket, std::span<const Bytes> pieces) {
  const Bytes first = pieces.front();
  Result<std::size_t> sent = transfer_call([&] {
    if (pieces.size() > 1) return send_gathered(socket, pieces);
    return send(socket, first.data(), std::min(first.size(), largest_write), send_flags);
  });
#ifdef __APPLE__
  // What macOS says while the peer is closing the socket.
  if (!sent && last_errno() == std::errc::wrong_protocol_type) return fail(Errc::connection_reset);
#endif
  return sent;
}
Result<std::size_t> write_to_pipe(int pipe, Bytes bytes);

/// Only on Linux. `may_be_broken` says whether `to` may have lost its reader.
Result<std::size_t> splice_bytes(int from, int to, std::size_t count, bool may_be_broken);

/// Gives the count if any bytes went out, even where the system also reports an error.
Result<std::size_t> send_file_range(int socket, int file, std::uint64_t offset, std::size_t length);

}  // namespace polder::detail
