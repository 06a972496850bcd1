#include <sys/uio.h>

#include "backends/posix/calls.hpp"
#include "backends/posix/stream_socket.hpp"
#include "backends/sockets/socket_setup.hpp"

namespace polder::detail {

namespace {

class UdpHandle final : public SocketHandle<DatagramHandle> {
 public:
  UdpHandle(PosixNetwork& network, Descriptor socket, Family family)
      : SocketHandle(network, std::move(socket)), family_(family) {}

  Result<Datagram> receive_from(std::span<std::byte> into) override {
    return desc().retry(Lane::read, [&]() -> Result<Datagram> {
      SocketAddress sender;
      iovec vector{into.data(), into.size()};
      msghdr message{};
      message.msg_name = sender.get();
      message.msg_namelen = sender.size;
      message.msg_iov = &vector;
      message.msg_iovlen = 1;
      POLDER_TRY_ASSIGN(const std::size_t size, transfer_call([&] { return recvmsg(number(), &message, 0); }));
      return Datagram{size, sender.to_address().value_or(Address()), (message.msg_flags & MSG_TRUNC) != 0};
    });
  }

  Result<> send_to(Bytes datagram, const Address* receiver) override {
    const SocketAddress remote = receiver ? SocketAddress(*receiver, family_) : SocketAddress();
    POLDER_TRY(desc().retry(Lane::write, [&] {
      return system_call([&] {
        return sendto(number(), datagram.data(), datagram.size(), 0, receiver ? remote.get() : nullptr,
                      receiver ? remote.size : 0);
      });
    }));
    return {};
  }

 private:
  Family family_;
};

}  // namespace

Result<Owned<DatagramHandle>> PosixNetwork::open_udp(const UdpSetup& setup) {
  const Address& address = setup.local;
  POLDER_TRY_ASSIGN(Descriptor socket, open_socket(to_domain(address.family()), SOCK_DGRAM));
  if (address.family() == Family::ipv6) POLDER_TRY(set_socket_flag(socket.get(), IPPROTO_IPV6, IPV6_V6ONLY, 0));
#ifndef __linux__
  // There, the send buffer limits a datagram's size, and its default is about 9 KB.
  POLDER_TRY(set_socket_option(socket.get(), SocketOption::send_buffer_size, 65536));
#endif
#ifdef __FreeBSD__  // Its default holds no datagram over 42 KB.
  POLDER_TRY(set_socket_option(socket.get(), SocketOption::receive_buffer_size, 256 * 1024));
#endif
  POLDER_TRY(set_up_udp(socket.get(), setup));
  return adopt_udp(std::move(socket), address.family());
}

Result<Owned<DatagramHandle>> PosixNetwork::adopt_udp(Descriptor socket, Family family) {
  return open_watched<UdpHandle>(*this, std::move(socket), family);
}

}  // namespace polder::detail
