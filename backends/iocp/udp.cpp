#include <tuple>

#include "backends/iocp/socket.hpp"

#include <mswsock.h>

namespace polder::detail {

namespace {

constexpr DWORD report_port_unreachable = _WSAIOW(IOC_VENDOR, 12);  // `SIO_UDP_CONNRESET`
constexpr DWORD report_time_exceeded = _WSAIOW(IOC_VENDOR, 15);     // `SIO_UDP_NETRESET`

class UdpHandle final : public SocketHandle {
 public:
  using SocketHandle::SocketHandle;

  Result<> bind(const Address& address) {
    family_ = address.family();
    // Otherwise an ICMP answer to one send fails a later receive. Wine has only the first.
    POLDER_TRY(socket().control(report_port_unreachable, BOOL{FALSE}));
    std::ignore = socket().control(report_time_exceeded, BOOL{FALSE});
    POLDER_TRY(socket().set(SOL_SOCKET, SO_BROADCAST, BOOL{TRUE}));
    return socket().bind(address);
  }

  Result<Datagram> receive_from(std::span<std::byte> into) override {
    WSABUF buffer = to_buffer(into);
    DWORD flags = 0;
    SocketAddress sender;
    const Result<std::size_t> size = receive([&](OVERLAPPED* overlapped, DWORD* count) {
      return WSARecvFrom(socket().get(), &buffer, 1, count, &flags, sender.get(), &sender.size, overlapped, nullptr) ==
             0;
    });
    if (!size && size.error() != Errc::too_large) return fail(size.error());
    return Datagram{size.value_or(buffer.len), sender.to_address().value_or(Address()), !size};
  }

  Result<> send_to(Bytes datagram, const Address& receiver) override {
    WSABUF buffer = to_buffer(datagram);
    const SocketAddress remote(receiver, family_);
    POLDER_TRY(perform(Lane::write, [&](OVERLAPPED* overlapped, DWORD* count) {
      return WSASendTo(socket().get(), &buffer, 1, count, 0, remote.get(), remote.size, overlapped, nullptr) == 0;
    }));
    return {};
  }

 private:
  Family family_ = Family::ipv4;
};

}  // namespace

Result<OwnedHandle> IocpNetwork::bind_udp(const Address& address) {
  POLDER_TRY_ASSIGN(Socket socket, Socket::open(address.family(), SOCK_DGRAM));
  // No skipping: in that mode, it cannot be told whether a packet follows a datagram that did not fit.
  return open_socket_handle<UdpHandle>(*this, std::move(socket), false,
                                       [&](UdpHandle& handle) { return handle.bind(address); });
}

}  // namespace polder::detail
