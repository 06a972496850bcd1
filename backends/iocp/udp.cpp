#include <tuple>

#include "backends/iocp/socket.hpp"

#include <mswsock.h>

namespace polder::detail {

namespace {

constexpr DWORD report_port_unreachable = _WSAIOW(IOC_VENDOR, 12);  // `SIO_UDP_CONNRESET`
constexpr DWORD report_time_exceeded = _WSAIOW(IOC_VENDOR, 15);     // `SIO_UDP_NETRESET`

class UdpHandle final : public SocketHandle<DatagramHandle> {
 public:
  using SocketHandle::SocketHandle;

  Result<> start(Family family, bool has_peer) {
    family_ = family;
    // Otherwise an ICMP answer to one send fails a later receive, whoever that is from. Wine has only the first.
    POLDER_TRY(socket().control(report_port_unreachable, BOOL{has_peer}));
    std::ignore = socket().control(report_time_exceeded, BOOL{FALSE});
    return {};
  }

  Result<Datagram> receive_from(std::span<std::byte> into) override {
    WSABUF buffer = to_buffer(into);
    DWORD flags = 0;
    SocketAddress sender;
    const Result<std::size_t> size = receive([&](OVERLAPPED* overlapped, DWORD* count) {
      return WSARecvFrom(socket().get(), &buffer, 1, count, &flags, sender.get(), &sender.size, overlapped, nullptr) ==
             0;
    });
    if (!size && size.error() == Errc::connection_reset) return fail(Errc::connection_refused);
    if (!size && size.error() != Errc::too_large) return fail(size.error());
    return Datagram{size.value_or(buffer.len), sender.to_address().value_or(Address()), !size};
  }

  Result<> send_to(Bytes datagram, const Address* receiver) override {
    WSABUF buffer = to_buffer(datagram);
    const SocketAddress remote = receiver ? SocketAddress(*receiver, family_) : SocketAddress();
    POLDER_TRY(perform(Lane::write, [&](OVERLAPPED* overlapped, DWORD* count) {
      return WSASendTo(socket().get(), &buffer, 1, count, 0, receiver ? remote.get() : nullptr,
                       receiver ? remote.size : 0, overlapped, nullptr) == 0;
    }));
    return {};
  }

 private:
  Family family_ = Family::ipv4;
};

}  // namespace

Result<Owned<DatagramHandle>> IocpNetwork::open_udp(const UdpSetup& setup) {
  POLDER_TRY_ASSIGN(Socket socket, Socket::open(setup.local.family(), SOCK_DGRAM));
  POLDER_TRY(set_up_udp(socket.get(), setup));
  return adopt_udp(std::move(socket), {setup.local.family(), setup.peer});
}

Result<Owned<DatagramHandle>> IocpNetwork::adopt_udp(Socket socket, const SocketFacts& facts) {
  // No skipping: in that mode, it cannot be told whether a packet follows a datagram that did not fit.
  POLDER_TRY_ASSIGN(auto handle, open_socket_handle<UdpHandle>(*this, std::move(socket), false));
  handle->peer = facts.peer;
  POLDER_TRY(handle->start(facts.family, facts.peer.has_value()));
  return handle;
}

}  // namespace polder::detail
