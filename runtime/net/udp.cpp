#include <polder/capabilities.hpp>
#include <polder/udp.hpp>

#include "runtime/io/turn.hpp"
#include "runtime/net/names.hpp"

namespace polder {

using namespace detail;

namespace {

Address any_address_like(const Address& other) {
  return other.family() == Family::ipv4 ? Address() : Address(std::array<std::uint8_t, 16>{}, 0);
}

bool is_multicast(const Address& address) {
  return address.family() == Family::ipv4 ? address.ip().front() >> 4U == 14 : address.ip().front() == 0xFF;
}

Error naming(const std::optional<Address>& receiver, const Error& error) {
  return receiver ? error.during("to", receiver->to_string()) : error;
}

Result<UdpSocket> open_udp_socket(Network& network, UdpSetup setup) {
  POLDER_TRY_ASSIGN(auto handle, network.open_udp(setup));
  const Address local = handle->local_address().value_or(setup.local);
  handle->peer = setup.peer.value_or(local);
  const auto group = setup.membership ? std::optional(setup.membership->group.with_port(local.port())) : std::nullopt;
  return Access::make<UdpSocket>(std::move(handle), local, setup.peer.has_value(), group);
}

}  // namespace

Result<UdpSocket> bind_udp(std::string_view host_and_port) {
  return with_network("bind", host_and_port, [&](Network& network) -> Result<UdpSocket> {
    POLDER_TRY_ASSIGN(auto bound, bind_to(network, host_and_port,
                                          [&](const Address& address) { return network.open_udp({address}); }));
    return Access::make<UdpSocket>(std::move(bound.first), bound.second);
  });
}

Result<UdpSocket> dial_udp(std::string_view host_and_port) {
  return with_network("dial", host_and_port, [&](Network& network) -> Result<UdpSocket> {
    POLDER_TRY_ASSIGN(const Endpoint endpoint, parse_endpoint(host_and_port));
    if (endpoint.port == 0) return fail(Errc::invalid_argument, "nobody listens on port 0");
    POLDER_TRY_ASSIGN(const Address named, endpoint.is_wildcard() ? Address().with_port(endpoint.port)
                                                                  : address_to_bind(network, host_and_port));
    return open_udp_socket(network, {.local = any_address_like(named), .peer = reachable(named)});
  });
}

Result<UdpSocket> join_multicast(std::string_view group_and_port, const MulticastOptions& options) {
  return with_network("join", group_and_port, [&](Network& network) -> Result<UdpSocket> {
    if (!supports(Capability::multicast)) return unsupported(Capability::multicast);
    POLDER_TRY_ASSIGN(const Address group, Address::parse(group_and_port));
    if (!is_multicast(group)) return fail(Errc::invalid_argument, "a group's address is in 224.0.0.0/4 or ff00::/8");
    const auto index =
        options.interface_name.empty() ? group.scope() : platform::find_interface(options.interface_name);
    if (!index) return fail(Errc::invalid_argument, "there is no interface named " + options.interface_name);
    return open_udp_socket(network,
                           {.local = any_address_like(group).with_port(group.port()),
                            .membership = UdpSetup::Membership{group, *index, options.hops, options.loops_back}});
  });
}

Result<Datagram> UdpSocket::receive_from(std::span<std::byte> into) {
  return with_turn(handle_.get(), Lane::read, "receive", [&](DatagramHandle& open) { return open.receive_from(into); });
}

Result<std::size_t> UdpSocket::receive_batch(std::span<IncomingDatagram> batch) {
  return with_turn(handle_.get(), Lane::read, "receive", [&](DatagramHandle& open) -> Result<std::size_t> {
    if (batch.empty()) return 0;
    Result<std::size_t> count = open.receive_batch(batch.first(std::min(batch.size(), max_datagram_batch)));
    current_fiber()->budget -= static_cast<int>(count.value_or(1) - 1);
    return count;
  });
}

// What the backend is to be given.
Result<std::optional<Address>> UdpSocket::target_for(const std::optional<Address>& receiver) const {
  if (receiver && is_connected_) return fail(Errc::invalid_argument, "this socket has one peer, which `send` reaches");
  if (receiver) return reachable(*receiver);
  if (!group_ && !is_connected_) return fail(Errc::not_connected, "this socket has no peer; use send_to");
  return group_;
}

Result<> UdpSocket::send_batch(std::span<const OutgoingDatagram> batch) {
  return with_turn(handle_.get(), Lane::write, "send", [&](DatagramHandle& open) -> Result<> {
    std::array<OutgoingDatagram, max_datagram_batch> part;
    for (std::size_t total = 0; total < batch.size();) {
      std::size_t count = 0;
      for (const auto& [bytes, receiver] : batch.subspan(total, std::min(batch.size() - total, part.size()))) {
        const Result<std::optional<Address>> target = target_for(receiver);
        if (!target && count == 0) return fail(target.error().after(total));
        if (!target) break;
        part[count++] = {bytes, *target};
      }
      const Result<std::size_t> sent = open.send_batch(std::span(part).first(count));
      if (!sent) return fail(naming(part.front().receiver, sent.error()).after(total));
      total += *sent;
      const Status status = open.desc().may_go_on(Lane::write, static_cast<int>(*sent));
      if (!status && total < batch.size()) return fail(Error(status.error()).after(total));
    }
    return {};
  });
}

Result<> UdpSocket::send_one(Bytes datagram, const std::optional<Address>& receiver) {
  return with_turn(handle_.get(), Lane::write, "send", [&](DatagramHandle& open) -> Result<> {
    POLDER_TRY_ASSIGN(const std::optional<Address> target, target_for(receiver));
    const Result<> sent = open.send_to(datagram, target ? &*target : nullptr);
    if (!sent) return fail(naming(receiver ? receiver : target, sent.error()));
    return {};
  });
}

Result<> UdpSocket::send_to(Bytes datagram, const Address& receiver) { return send_one(datagram, receiver); }
Result<> UdpSocket::send(Bytes datagram) { return send_one(datagram, std::nullopt); }

Result<std::intptr_t> UdpSocket::native_handle() const { return native_handle_of(handle_.get()); }
void UdpSocket::set_read_deadline(Deadline deadline) { set_deadline(handle_.get(), Lane::read, deadline); }
void UdpSocket::set_write_deadline(Deadline deadline) { set_deadline(handle_.get(), Lane::write, deadline); }
void UdpSocket::close() { close_handle(handle_.get()); }

}  // namespace polder
