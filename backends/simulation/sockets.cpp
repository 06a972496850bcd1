// TCP on the simulated network. Like a kernel, it resets a connection whose bytes nobody will read.
#include "backends/simulation/network.hpp"

namespace polder::detail {

namespace {

using End = SimulatedConnection::End;

constexpr std::uint16_t first_free_port = 49152;

bool is_wildcard(const Address& address) {
  return std::ranges::all_of(address.ip(), [](std::uint8_t byte) { return byte == 0; });
}

class Connection final : public StreamHandle {
 public:
  Connection(SimulatedNetwork& network, SharedConnection connection, std::size_t side)
      : StreamHandle(network), connection_(std::move(connection)), side_(side) {
    near().desc = &desc();
    peer = far().address;
    WakeList nobody;
    near().wake(nobody);  // The peer may have hung up in the backlog.
  }

  Result<std::size_t> read(std::span<std::byte> into) override {
    return desc().retry(Lane::read, [&]() -> Result<std::size_t> {
      ByteBuffer& inbox = near().inbox;
      if (inbox.empty() && near().input_has_ended) return 0;
      if (inbox.empty()) return fail(near().is_reset ? Errc::connection_reset : Errc::would_block);
      const std::size_t count = inbox.take(into.first(network().maybe_shorten(std::min(into.size(), inbox.size()))));
      network().record(*connection_, side_, "reads", count);
      WakeList woken;
      if (far().desc) far().desc->notify({.write = true}, woken);
      return count;
    });
  }

  Result<> check_readable() override {
    if (near().inbox.empty() && !near().input_has_ended && !near().is_reset) return fail(Errc::would_block);
    return {};
  }

  Result<std::size_t> write(std::span<const Bytes> pieces) override {
    return desc().retry(Lane::write, [&]() -> Result<std::size_t> {
      if (near().output_has_ended) return fail(Errc::broken_pipe);
      if (!near().is_reset && network().happens(network().faults.reset)) reset();
      if (near().is_reset) return fail(Errc::connection_reset);
      const std::size_t room = network().buffer_size - far().inbox.size() - far().in_flight;
      if (room == 0) return fail(Errc::would_block);

      std::vector<std::byte> bytes;
      for (Bytes piece : pieces) {
        piece = piece.first(std::min(piece.size(), room - bytes.size()));
        bytes.insert(bytes.end(), piece.begin(), piece.end());
      }
      const std::size_t count = network().maybe_shorten(bytes.size());
      bytes.resize(count);
      send_bytes(std::move(bytes));
      return count;
    });
  }

  Result<> close_write() override {
    if (std::exchange(near().output_has_ended, true) || near().is_reset) return {};
    network().record(*connection_, side_, "ends its output");
    network().send(connection_, 1 - side_, [](End& end, WakeList&) { end.input_has_ended = !end.is_reset; });
    WakeList woken;
    near().wake(woken);
    return {};
  }

  void arrange_reset() override {
    if (!near().is_reset) reset();
  }

  [[nodiscard]] bool can_reset() const override { return true; }

  Result<> set_option(SocketOption /*option*/, int /*value*/) override { return {}; }
  Result<Address> local_address() override { return near().address; }

  void release() override {
    near().desc = nullptr;
    near().is_closed = true;
    if (!near().is_reset && (!near().inbox.empty() || !near().is_established)) reset();
    static_cast<void>(close_write());
    if (far().is_closed || !far().is_established) network().dialled.erase(connection_->id);
  }

 private:
  [[nodiscard]] SimulatedNetwork& network() const { return static_cast<SimulatedNetwork&>(StreamHandle::network()); }
  End& near() { return connection_->ends[side_]; }
  End& far() { return connection_->ends[1 - side_]; }

  void reset() {
    network().record(*connection_, side_, "resets");
    near().is_reset = true;
    network().send_reset(connection_, 1 - side_);
    WakeList woken;
    near().wake(woken);
  }

  void send_bytes(std::vector<std::byte> bytes) {
    network().record(*connection_, side_, "writes", bytes.size());
    far().in_flight += bytes.size();
    network().send(connection_, 1 - side_,
                   [bytes = std::move(bytes), &network = network(), connection = connection_, sender = side_](
                       End& end, WakeList&) {
                     end.in_flight -= bytes.size();
                     if (end.is_closed) network.send_reset(connection, sender);
                     if (!end.is_closed && !end.is_reset) end.inbox.append(bytes);
                   });
  }

  SharedConnection connection_;
  std::size_t side_;
};

class Listener final : public ListenerHandle {
 public:
  Listener(SimulatedNetwork& network, const Address& address, const ListenOptions& options)
      : ListenerHandle(network),
        port_{address, &desc(), std::max(options.backlog, 1U), options.reuse_port, {}},
        entry_(network.ports.emplace(address.port(), &port_)) {}

  Result<Owned<StreamHandle>> accept() override {
    return desc().retry(Lane::read, [&]() -> Result<Owned<StreamHandle>> {
      if (port_.waiting.empty()) return fail(Errc::would_block);
      const SharedConnection connection = std::move(port_.waiting.front());
      port_.waiting.pop_front();
      network().record(*connection, SimulatedConnection::server, "accepts");
      return make_handle<Connection>(network(), connection, SimulatedConnection::server);
    });
  }

  Result<Address> local_address() override { return port_.address; }

  void release() override {
    network().ports.erase(entry_);
    for (const SharedConnection& connection : std::exchange(port_.waiting, {})) {
      connection->ends[SimulatedConnection::server].is_closed = true;
      network().send_reset(connection, SimulatedConnection::client);
    }
  }

 private:
  [[nodiscard]] SimulatedNetwork& network() const { return static_cast<SimulatedNetwork&>(ListenerHandle::network()); }

  SimulatedPort port_;
  std::multimap<std::uint16_t, SimulatedPort*>::iterator entry_;
};

}  // namespace

SimulatedPort* SimulatedNetwork::find_port(const Address& address, bool ignores_shared) {
  for (auto [entry, end] = ports.equal_range(address.port()); entry != end; ++entry) {
    if (ignores_shared && entry->second->is_shared) continue;
    const Address& bound = entry->second->address;
    if (bound == address || is_wildcard(bound) || is_wildcard(address)) return entry->second;
  }
  return nullptr;
}

// Zero if every one is taken.
std::uint16_t SimulatedNetwork::next_free_port() {
  for (unsigned tried = first_free_port; tried <= UINT16_MAX; ++tried) {
    last_port_ = last_port_ < first_free_port || last_port_ == UINT16_MAX ? first_free_port
                                                                          : static_cast<std::uint16_t>(last_port_ + 1);
    if (!ports.contains(last_port_)) return last_port_;
  }
  return 0;
}

Result<Owned<ListenerHandle>> SimulatedNetwork::listen(const Address& address, const ListenOptions& options) {
  // Here there is one wildcard, which serves both families.
  const Address bound =
      (is_wildcard(address) ? Address() : address).with_port(address.port() != 0 ? address.port() : next_free_port());
  if (bound.port() == 0 || find_port(bound, options.reuse_port)) return fail(Errc::address_in_use);
  record("listen " + bound.to_string());
  return make_handle<Listener>(*this, bound, options);
}

Result<Owned<StreamHandle>> SimulatedNetwork::dial(const Address& address, const DialOptions& options) {
  const auto connection = std::make_shared<SimulatedConnection>();
  connection->id = ++connection_count_;
  End& client = connection->ends[SimulatedConnection::client];
  const Address from = options.local_address.value_or(address.with_port(0));
  client.address = from.port() != 0 ? from : from.with_port(next_free_port());
  connection->ends[SimulatedConnection::server].address = address;
  dialled.emplace(connection->id, connection);
  record(*connection, SimulatedConnection::client, "dials " + address.to_string());

  auto handle = make_handle<Connection>(*this, connection, SimulatedConnection::client);
  send(connection, SimulatedConnection::server, [this, connection](End& server, WakeList& woken) {
    SimulatedPort* port = find_port(server.address);
    if (!port || port->waiting.size() >= port->backlog || happens(faults.refusal)) {
      server.is_closed = true;
      send_reset(connection, SimulatedConnection::client);
      return;
    }
    server.is_established = true;
    port->waiting.push_back(connection);
    port->desc->notify({.read = true}, woken);
    send(connection, SimulatedConnection::client, [](End& end, WakeList&) { end.is_established = true; });
  });
  POLDER_TRY(handle->desc().retry(Lane::write, [&]() -> Result<> {
    if (client.is_established) return {};
    return fail(client.is_reset ? Errc::connection_refused : Errc::would_block);
  }));
  return handle;
}

Result<std::vector<Address>> SimulatedNetwork::resolve(const std::string& name, Family /*family*/) {
  std::vector<Address> addresses;
  for (auto [entry, end] = names.equal_range(name); entry != end; ++entry) addresses.push_back(entry->second);
  return addresses;
}

}  // namespace polder::detail
