#include "backends/iocp/socket.hpp"

#include <mstcpip.h>
#include <mswsock.h>

namespace polder::detail {

namespace {

constexpr DWORD socket_flags = WSA_FLAG_OVERLAPPED | WSA_FLAG_NO_HANDLE_INHERIT;
constexpr ULONG keep_alive_interval_ms = 75'000;  // As on Linux.
constexpr ULONG status_buffer_overflow = 0x80000005;

}  // namespace

Result<Socket> Socket::open(Family family, int type) {
  Socket socket(WSASocketW(to_domain(family), type, 0, nullptr, 0, socket_flags));
  if (socket.get() == INVALID_SOCKET) return fail(win32_error(static_cast<DWORD>(WSAGetLastError())));
  if (family == Family::ipv6) POLDER_TRY(socket.set(IPPROTO_IPV6, IPV6_V6ONLY, DWORD{0}));
  return socket;
}

Result<Socket> Socket::duplicate(SOCKET original) {
  WSAPROTOCOL_INFOW details{};
  if (WSADuplicateSocketW(original, GetCurrentProcessId(), &details) != 0) {
    const auto number = static_cast<DWORD>(WSAGetLastError());
    return number == WSAENOTSOCK ? fail(Errc::invalid_argument, "it is not an open socket") : fail(win32_error(number));
  }
  Socket socket(WSASocketW(FROM_PROTOCOL_INFO, FROM_PROTOCOL_INFO, FROM_PROTOCOL_INFO, &details, 0, socket_flags));
  if (socket.get() == INVALID_SOCKET) return fail(win32_error(static_cast<DWORD>(WSAGetLastError())));
  return socket;
}

Result<> Socket::bind(const Address& address) const {
  const SocketAddress local(address);
  return winsock_call(::bind(socket_, local.get(), local.size));
}

Result<HANDLE> Socket::base_handle() const {
  HANDLE base = nullptr;
  DWORD size = 0;
  const auto ask = [&](DWORD code) {
    return WSAIoctl(socket_, code, nullptr, 0, static_cast<void*>(&base), sizeof base, &size, nullptr, nullptr);
  };
  // Some providers break the first, though they must pass it on. They still say which handle `WSAPoll` uses.
  if (ask(SIO_BASE_HANDLE) != 0) POLDER_TRY(winsock_call(ask(SIO_BSP_HANDLE_POLL)));
  return base;
}

Result<> OverlappedSocket::attach(bool skip_packets) {
  POLDER_TRY(iocp_network().poller(owner_.processor()).attach(socket_.handle()));
  skips_packets_ = skip_packets && iocp_network().may_skip_packets() &&
                   SetFileCompletionNotificationModes(
                       socket_.handle(), FILE_SKIP_COMPLETION_PORT_ON_SUCCESS | FILE_SKIP_SET_EVENT_ON_HANDLE);
  return {};
}

Result<> Socket::set_option(SocketOption option, int value) const {
  switch (option) {
    case SocketOption::no_delay:
      return set(IPPROTO_TCP, TCP_NODELAY, value);
    case SocketOption::keep_alive_seconds:
      return control(SIO_KEEPALIVE_VALS,
                     tcp_keepalive{value != 0 ? 1U : 0U, static_cast<ULONG>(value) * 1000, keep_alive_interval_ms});
    case SocketOption::receive_buffer_size:
      return set(SOL_SOCKET, SO_RCVBUF, value);
    case SocketOption::send_buffer_size:
      return set(SOL_SOCKET, SO_SNDBUF, value);
  }
  std::unreachable();
}

Result<Address> Socket::local_address() const {
  SocketAddress local;
  POLDER_TRY(winsock_call(getsockname(socket_, local.get(), &local.size)));
  return local.to_address().value_or(Address());
}

Error OverlappedSocket::call_error(DWORD number) const {
  Error error = win32_error(number);
  const bool is_silent = error == Errc::timed_out || number == WSAENETRESET;  // The second is keep-alive's.
  return is_connected() && is_silent ? Error(Errc::connection_aborted, "the peer stopped answering") : error;
}

// A datagram that did not fit is an error to Winsock, but only a warning to the kernel, which sends a packet.
bool OverlappedSocket::is_packet_coming(const Operation& operation, DWORD error) {
  return error == WSA_IO_PENDING ||
         (error == WSAEMSGSIZE && static_cast<ULONG>(operation.Internal) == status_buffer_overflow);
}

Result<std::size_t> OverlappedSocket::finish(Operation& operation) {
  const Status waited = operation.await(socket_.handle());
  DWORD count = 0;
  DWORD flags = 0;
  // The packet has only the kernel's status. This gives Winsock's number for it.
  if (WSAGetOverlappedResult(socket_.get(), &operation, &count, FALSE, &flags)) return count;
  const auto number = static_cast<DWORD>(WSAGetLastError());
  if (number != WSA_OPERATION_ABORTED || (waited && operation.lane == Lane::write)) return fail(call_error(number));
  // What a cancelled call had moved is still delivered.
  if (operation.InternalHigh != 0) return operation.InternalHigh;
  return fail(waited ? Errc::would_block : waited.error());
}

}  // namespace polder::detail
