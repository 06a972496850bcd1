#include <sys/uio.h>

#include <array>

#include "backends/posix/calls.hpp"
#include "backends/posix/stream_socket.hpp"
#include "backends/sockets/socket_setup.hpp"

namespace polder::detail {

namespace {

/// What a `msghdr` points to.
struct Envelope {
  msghdr around(Bytes bytes, bool has_address) {
    vector = {const_cast<std::byte*>(bytes.data()), bytes.size()};
    msghdr message{};
    message.msg_name = has_address ? address.get() : nullptr;
    message.msg_namelen = has_address ? address.size : 0;
    message.msg_iov = &vector;
    message.msg_iovlen = 1;
    return message;
  }

  [[nodiscard]] Datagram received(const msghdr& message, std::size_t size) const {
    return {size, address.to_address().value_or(Address()), (message.msg_flags & MSG_TRUNC) != 0};
  }

  SocketAddress address;
  iovec vector{};
};

class UdpHandle final : public SocketHandle<DatagramHandle> {
 public:
  UdpHandle(PosixNetwork& network, Descriptor socket, Family family)
      : SocketHandle(network, std::move(socket)), family_(family) {}

  Result<Datagram> receive_from(std::span<std::byte> into) override {
    return desc().retry(Lane::read, [&]() -> Result<Datagram> {
      Envelope envelope;
      msghdr message = envelope.around(into, true);
      POLDER_TRY_ASSIGN(const std::size_t size, transfer_call([&] { return recvmsg(number(), &message, 0); }));
      return envelope.received(message, size);
    });
  }

#ifndef __APPLE__  // It has neither call.
  Result<std::size_t> receive_batch(std::span<IncomingDatagram> batch) override {
    std::array<Envelope, max_datagram_batch> envelopes;
    std::array<mmsghdr, max_datagram_batch> messages;  // NOLINT(*-member-init): filled as far as it is used.
    for (std::size_t index = 0; index < batch.size(); ++index)
      messages[index] = {envelopes[index].around(batch[index].buffer, true), 0};
    POLDER_TRY_ASSIGN(const std::size_t count, desc().retry(Lane::read, [&] {
      return transfer_call(
          [&] { return recvmmsg(number(), messages.data(), static_cast<unsigned>(batch.size()), 0, nullptr); });
    }));
    for (std::size_t index = 0; index < count; ++index) {
      static_cast<Datagram&>(batch[index]) =
          envelopes[index].received(messages[index].msg_hdr, static_cast<std::size_t>(messages[index].msg_len));
    }
    return count;
  }

  Result<std::size_t> send_batch(std::span<const OutgoingDatagram> batch) override {
    std::array<Envelope, max_datagram_batch> envelopes;
    std::array<mmsghdr, max_datagram_batch> messages;  // NOLINT(*-member-init): filled as far as it is used.
    for (std::size_t index = 0; index < batch.size(); ++index) {
      const auto& [bytes, receiver] = batch[index];
      if (receiver) envelopes[index].address = SocketAddress(*receiver, family_);
      messages[index] = {envelopes[index].around(bytes, receiver.has_value()), 0};
    }
    return desc().retry(Lane::write, [&]() -> Result<std::size_t> {
      POLDER_TRY_ASSIGN(const auto count, system_call([&] {
                          return sendmmsg(number(), messages.data(), static_cast<unsigned>(batch.size()), 0);
                        }));
      return static_cast<std::size_t>(count);
    });
  }
#endif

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
