// The calls that differ between Linux, macOS and FreeBSD. Every descriptor that they make is
// non-blocking and closed on exec, and no write to one raises `SIGPIPE`.
#pragma once

#include <cstdint>
#include <polder/stream.hpp>
#include <utility>

#include "backends/sockets/socket_address.hpp"
#include "backends/system/system_call.hpp"
#include "runtime/contract/backend.hpp"

namespace polder::detail {

Result<Descriptor> open_socket(int domain, int type);
Result<Descriptor> accept_socket(int listener, SocketAddress& peer);
/// The reading end, then the writing end.
Result<std::pair<Descriptor, Descriptor>> open_pipe_ends();

Result<> set_socket_flag(int socket, int level, int name, int value);
Result<> set_socket_option(int socket, SocketOption option, int value);

Result<std::size_t> send_pieces(int socket, std::span<const Bytes> pieces);
Result<std::size_t> write_to_pipe(int pipe, Bytes bytes);

/// Gives the count if any bytes went out, even where the system also reports an error.
Result<std::size_t> send_file_range(int socket, int file, std::uint64_t offset, std::size_t length);

}  // namespace polder::detail
