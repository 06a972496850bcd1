#include <algorithm>
#include <optional>
#include <tuple>

#include "backends/wasip2/wasip2_network.hpp"

namespace polder::detail {

namespace {

class UdpHandle final : public DatagramHandle {
 public:
  struct Host {
    wasi::Owned<wasi::drop_udp> socket;
    wasi::Owned<wasi::drop_incoming> incoming;
    wasi::Owned<wasi::drop_outgoing> outgoing;
    wasi::Pollable readable{wasi::subscribe_incoming(incoming.id())};
    wasi::Pollable writable{wasi::subscribe_outgoing(outgoing.id())};
  };

  UdpHandle(Wasip2Network& network, Host host) : DatagramHandle(network), host_(std::move(host)) {}

  Result<Datagram> receive_from(std::span<std::byte> into) override {
    return host_poller().retry(desc(), Lane::read, host_->readable.id(), [&]() -> Result<Datagram> {
      POLDER_TRY_ASSIGN(const auto received, wasi::call<wasi::Items<wasi::IncomingDatagram>>(
                                                 wasi::udp_receive, host_->incoming.id(), std::uint64_t{1}));
      const auto datagram = wasi::adopt(received);
      if (!datagram) return fail(Errc::would_block);
      const auto bytes = wasi::adopt(datagram->bytes);
      const std::size_t size = std::min(into.size(), datagram->bytes.size);
      std::copy_n(bytes.get(), size, into.begin());
      return Datagram{size, wasi::to_address(datagram->sender), size < datagram->bytes.size};
    });
  }

  Result<> send_to(Bytes datagram, const Address* receiver) override {
    const wasi::OutgoingDatagram outgoing{{datagram.data(), datagram.size()},
                                          {receiver != nullptr, wasi::from_address(receiver ? *receiver : Address())}};
    return host_poller().retry(desc(), Lane::write, host_->writable.id(), [&]() -> Result<> {
      POLDER_TRY_ASSIGN(const auto permit, wasi::call<std::uint64_t>(wasi::udp_check_send, host_->outgoing.id()));
      if (permit == 0) return fail(Errc::would_block);
      POLDER_TRY_ASSIGN(const auto sent,
                        wasi::call<std::uint64_t>(wasi::udp_send, host_->outgoing.id(), &outgoing, 1U));
      if (sent == 0) return fail(Errc::would_block);
      return {};
    });
  }

  Result<Address> local_address() override {
    POLDER_TRY_ASSIGN(const auto address, wasi::call<wasi::SocketAddress>(wasi::udp_local_address, host_->socket.id()));
    return wasi::to_address(address);
  }

  void release() override { host_.reset(); }

 private:
  [[nodiscard]] WasiPoller& host_poller() const { return static_cast<Wasip2Network&>(network()).poller(0); }

  std::optional<Host> host_;
};

}  // namespace

Result<Owned<DatagramHandle>> Wasip2Network::open_udp(const UdpSetup& setup) {
  const Address& address = setup.local;
  POLDER_TRY_ASSIGN(const wasi::Id id,
                    wasi::call<wasi::Id>(wasi::create_udp, address.family() == Family::ipv6 ? 1U : 0U));
  wasi::Owned<wasi::drop_udp> socket(id);
  POLDER_TRY(wasi::perform_with_address(wasi::udp_start_bind, id, address));
  POLDER_TRY(
      poller_.await(wasi::Pollable(wasi::subscribe_udp(id)), [&] { return wasi::perform(wasi::udp_finish_bind, id); }));
  // With no address, it takes datagrams from anybody.
  POLDER_TRY_ASSIGN(const auto streams, std::apply(
                                            [&](auto... words) {
                                              return wasi::call<std::array<wasi::Id, 2>>(
                                                  wasi::udp_stream, id, setup.peer ? 1U : 0U, words...);
                                            },
                                            wasi::to_words(setup.peer.value_or(Address()))));
  return make_handle<UdpHandle>(*this, UdpHandle::Host{std::move(socket), wasi::Owned<wasi::drop_incoming>(streams[0]),
                                                       wasi::Owned<wasi::drop_outgoing>(streams[1])});
}

}  // namespace polder::detail
