#include <sys/uio.h>

#include "backends/posix/calls.hpp"
#include "backends/posix/stream_socket.hpp"

namespace polder::detail {

namespace {

class UdpHandle final : public SocketHandle {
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

  Result<> send_to(Bytes datagram, const Address& receiver) override {
    const SocketAddress remote(receiver, family_);
    POLDER_TRY(desc().retry(Lane::write, [&] {
      return system_call(
          [&] { return sendto(number(), datagram.data(), datagram.size(), 0, remote.get(), remote.size); });
    }));
    return {};
  }

 private:
  Family family_;
};

}  // namespace

Result<OwnedHandle> PosixNetwork::bind_udp(const Address& address) {
  POLDER_TRY_ASSIGN(Descriptor socket, open_socket(to_domain(address.family()), SOCK_DGRAM));
  if (address.family() == Family::ipv6) POLDER_TRY(set_socket_flag(socket.get(), IPPROTO_IPV6, IPV6_V6ONLY, 0));
  POLDER_TRY(set_socket_flag(socket.get(), SOL_SOCKET, SO_BROADCAST, 1));
#ifndef __linux__
  // There, the send buffer limits a datagram's size, and its default is about 9 KB.
  POLDER_TRY(set_socket_option(socket.get(), SocketOption::send_buffer_size, 65536));
#endif
  const SocketAddress local(address);
  POLDER_TRY(system_call([&] { return bind(socket.get(), local.get(), local.size); }));
  return PosixHandle::open<UdpHandle>(*this, std::move(socket), address.family());
}

}  // namespace polder::detail
