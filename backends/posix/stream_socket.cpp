#include "backends/posix/stream_socket.hpp"

#include <algorithm>
#include <polder/blocking.hpp>

#include "backends/posix/calls.hpp"
#include "runtime/contract/host_file.hpp"

namespace polder::detail {

Result<> StreamSocket::set_option(SocketOption option, int value) { return set_socket_option(number(), option, value); }

Result<Address> local_address_of(int socket) {
  SocketAddress local;
  POLDER_TRY(system_call([&] { return getsockname(socket, local.get(), &local.size); }));
  if (const auto address = local.to_address()) return *address;
  return fail(Errc::not_supported, "it has no IP address");
}

Result<std::size_t> StreamSocket::read(std::span<std::byte> into) {
  // A short read has emptied the socket, so the next would only fail with `EAGAIN`, and later bytes bring
  // a new edge. Two things stop a read early and leave more behind with no new edge: urgent data, and the
  // end of the stream. The event that announced either marks a boundary, or else is still to come.
  if (is_drained()) {
    // Whatever ends the wait, try once: bytes that came in time may not have been polled for yet.
    if (const Status status = desc().wait(Lane::read); status.error() == Errc::closed) return fail(Errc::closed);
  }
  return receive(into);
}

Result<std::size_t> StreamSocket::receive(std::span<std::byte> into) {
  const std::size_t wanted = std::min(into.size(), largest_read);
  Result<std::size_t> count =
      desc().retry(Lane::read, [&] { return transfer_call([&] { return recv(number(), into.data(), wanted, 0); }); });
  note_read(count.value_or(0), wanted);
  return count;
}

Result<> StreamSocket::check_readable() {
  Result<> ready = check_ready(number(), Interest::readable);
  // The wait for this may have used up the edge.
  is_drained_ = short_reads_drain_ && !ready && ready.error() == Errc::would_block;
  return ready;
}

void StreamSocket::arrange_reset() {
  const linger at_once{.l_onoff = 1, .l_linger = 0};
  setsockopt(number(), SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);  // It fails only after a reset.
}

Result<std::size_t> StreamSocket::write(std::span<const Bytes> pieces) {
  return desc().retry(Lane::write, [&] { return send_pieces(number(), pieces); });
}

Result<std::size_t> StreamSocket::send_file(HostFile& file, std::uint64_t offset, std::size_t length) {
  // The socket does not block, but the disk may.
  return desc().retry(Lane::write, [&] {
    return blocking([&] { return send_file_range(number(), static_cast<int>(file.native()), offset, length); });
  });
}

Result<> StreamSocket::close_write() {
  // A connection that has already ended, in both directions or by a reset, leaves nothing to do.
  const auto ended = system_call([&] { return shutdown(number(), SHUT_WR); });
  if (!ended && ended.error() != Errc::not_connected) return fail(ended.error());
  return {};
}

}  // namespace polder::detail
