#include <algorithm>
#include <optional>

#include "backends/wasip2/wasip2_network.hpp"

namespace polder::detail {

namespace {

using Socket = wasi::Owned<wasi::drop_tcp>;

Result<> set_keep_alive(wasi::Id socket, int seconds) {
  const auto idle = static_cast<std::uint64_t>(Clock::duration(std::chrono::seconds(seconds)).count());
  if (seconds != 0) POLDER_TRY(wasi::perform(wasi::tcp_set_keep_alive_idle, socket, idle));
  return wasi::perform(wasi::tcp_set_keep_alive, socket, seconds != 0 ? 1U : 0U);
}

// Wasmtime traps at a million resources, and a connection has five.
constexpr std::size_t most_connections = 190'000;

// Each holds memory in the host, and adds to the cost of a poll.
constexpr std::size_t most_lingering = 10'000;

// Accepted sockets inherit the options from their listener.
Result<Socket> open_socket(Family family) {
  const Result<wasi::Id> id = wasi::call<wasi::Id>(wasi::create_tcp, family == Family::ipv6 ? 1U : 0U);
  if (!id) return fail(wasi::name_the_limit(id.error()));
  // A host need not have these.
  static_cast<void>(set_keep_alive(*id, default_keep_alive_seconds));
  static_cast<void>(wasi::perform(wasi::tcp_set_send_buffer, *id, SendBuffers::find(*id).while_open));
  return Socket(*id);
}

Result<Address> address_from(void (*query)(wasi::Id, wasi::SocketOutcome<wasi::SocketAddress>*), wasi::Id socket) {
  POLDER_TRY_ASSIGN(const auto address, wasi::call<wasi::SocketAddress>(query, socket));
  return wasi::to_address(address);
}

class Connection final : public WasiStream {
 public:
  Connection(Wasip2Network& network, OwnedConnection& host)
      : WasiStream(network, host.front().input.pollable.id()), owned_(std::move(host)), host_(&owned_.front()) {}

  Result<std::size_t> read(std::span<std::byte> into) override {
    // Polls are level-triggered, so after a short read it is safe to skip the one that would find nothing.
    Result<std::size_t> count = receive(into, is_drained_);
    is_drained_ = count && *count != 0 && *count < std::min(into.size(), surely_unclipped);
    return count;
  }

  Result<std::size_t> write(std::span<const Bytes> pieces) override {
    return host_poller().retry(
        desc(), Lane::write, host_->writable.id(), [&] { return write_now(pieces); }, host_poller().start_of_write());
  }

  Result<> close_write() override {
    WakeList woken;
    host_poller().run_postponed(woken);  // A write that only waits for its batch came first.
    if (std::exchange(output_has_ended_, true)) return {};
    desc().notify({.write = true}, woken);
    Result<> ended = host_->try_end_output();
    if (ended || ended.error() != Errc::would_block) return ended;
    host_->flushed.attempt.emplace(end_when_flushed_);
    host_->flushed.since = platform::now();
    host_poller().add(host_->flushed);
    return {};
  }

  Result<> set_option(SocketOption option, int value) override {
    if (option == SocketOption::keep_alive_seconds) return set_keep_alive(host_->socket.id(), value);
    if (option == SocketOption::no_delay) return WasiStream::set_option(option, value);
    const wasi::Id id = host_->socket.id();
    const auto size = static_cast<std::uint64_t>(value);
    if (option == SocketOption::receive_buffer_size) return wasi::perform(wasi::tcp_set_receive_buffer, id, size);
    return wasi::perform(wasi::tcp_set_send_buffer, id, std::min(size, SendBuffers::find(id).while_open));
  }

  Result<Address> local_address() override { return address_from(wasi::tcp_local_address, host_->socket.id()); }

  void release() override {
    --owner().open_connections;
    host_poller().drop_when_flushed(owned_);
  }

 private:
  struct EndWhenFlushed {
    void operator()() const {
      const Result<> ended = host->try_end_output();
      host->flushed.is_done = ended || ended.error() != Errc::would_block;
    }

    HostConnection* host;
  };

  static constexpr std::size_t surely_unclipped = std::size_t{64} * 1024;  // Wasmtime's largest read.

  [[nodiscard]] Wasip2Network& owner() const { return static_cast<Wasip2Network&>(network()); }
  [[nodiscard]] Wasip2Poller& host_poller() const { return owner().poller(0); }

  Result<std::size_t> read_now(std::span<std::byte> into) override { return host_->input.read_now(into); }
  bool is_disconnected() override { return !address_from(wasi::tcp_remote_address, host_->socket.id()); }

  Result<std::size_t> write_now(std::span<const Bytes> pieces) {
    if (output_has_ended_) return fail(Errc::broken_pipe);
    POLDER_TRY_ASSIGN(const std::size_t permit, host_->write_permit());
    ByteBuffer joined;
    Bytes bytes = wasi::gather(pieces, permit, joined);
    bytes = bytes.first(std::min(bytes.size(), permit));
    wasi::StreamOutcome<> outcome{};
    wasi::write(host_->output.id(), bytes.data(), bytes.size(), &outcome);
    if (!outcome.failed) wasi::flush(host_->output.id(), &outcome);
    if (outcome.failed) return fail(wasi::to_error(outcome.failure, Errc::broken_pipe));
    return bytes.size();
  }

  OwnedConnection owned_;
  HostConnection* host_;
  EndWhenFlushed end_when_flushed_{host_};
  bool is_drained_ = false;
  bool output_has_ended_ = false;
};

class Listener final : public ListenerHandle {
 public:
  struct Host {
    Socket socket;
    wasi::Pollable pollable;
  };

  Listener(Wasip2Network& network, Host host) : ListenerHandle(network), host_(std::move(host)) {}

  Result<Owned<StreamHandle>> accept() override {
    auto& owner = static_cast<Wasip2Network&>(network());
    return owner.poller(0).retry(desc(), Lane::read, host_->pollable.id(), [&]() -> Result<Owned<StreamHandle>> {
      POLDER_TRY(owner.check_connection_limit());
      const auto accepted = wasi::call<std::array<wasi::Id, 3>>(wasi::tcp_accept, host_->socket.id());
      if (!accepted) {
        const Error& error = accepted.error();
        const bool has_left =
            error == Errc::connection_aborted || error == Errc::connection_reset || error == Errc::host_unreachable;
        return fail(has_left ? Error(Errc::would_block) : wasi::name_the_limit(error));
      }
      const auto [socket, input, output] = *accepted;
      POLDER_TRY_ASSIGN(auto handle, owner.adopt_connected(Socket(socket), input, output));
      handle->peer = address_from(wasi::tcp_remote_address, socket).value_or(Address());  // None if it has left.
      return handle;
    });
  }

  Result<Address> local_address() override { return address_from(wasi::tcp_local_address, host_->socket.id()); }

  void release() override { host_.reset(); }

 private:
  std::optional<Host> host_;
};

}  // namespace

Result<std::size_t> HostInput::read_now(std::span<std::byte> into) const {
  wasi::StreamOutcome<wasi::Items<std::byte>> outcome{};
  {
    const wasi::ReturnInto place(into);
    wasi::read(stream.id(), into.size(), &outcome);
  }
  if (outcome.failed && outcome.failure.closed) return 0;
  if (outcome.failed) return fail(wasi::to_error(outcome.failure, Errc::closed));
  if (outcome.value.size == 0) return fail(Errc::would_block);
  return outcome.value.size;
}

Result<std::size_t> HostConnection::write_permit() const {
  wasi::StreamOutcome<std::uint64_t> outcome{};
  wasi::check_write(output.id(), &outcome);
  if (!outcome.failed && outcome.value == 0) {
    let_host_yield();
    wasi::check_write(output.id(), &outcome);
  }
  if (outcome.failed) return fail(wasi::to_error(outcome.failure, Errc::broken_pipe));
  if (outcome.value == 0) return fail(Errc::would_block);
  return static_cast<std::size_t>(std::min<std::uint64_t>(outcome.value, 1U << 20U));
}

Result<> HostConnection::try_end_output() const {
  if (const auto permit = write_permit(); !permit && permit.error() == Errc::would_block) return fail(permit.error());
  constexpr wasi::Word send = 1;
  Result<> ended = wasi::perform(wasi::tcp_shutdown, socket.id(), send);
  return ended || ended.error() == Errc::not_connected ? Result<>() : ended;
}

const SendBuffers& SendBuffers::find(wasi::Id socket) {
  static const SendBuffers found = [socket] {
    constexpr std::uint64_t vast = std::uint64_t{1} << 29U;
    constexpr std::uint64_t ample = std::uint64_t{2} << 20U;  // As far as Linux would grow it.
    static_cast<void>(wasi::perform(wasi::tcp_set_send_buffer, socket, vast));
    const std::uint64_t limit = wasi::call<std::uint64_t>(wasi::tcp_send_buffer, socket).value_or(vast);
    // Linux wakes a writer when a third of the buffer is free, and may have overfilled it by one write.
    return SendBuffers{std::min(limit / 20 * 9, ample), limit, limit < vast};
  }();
  return found;
}

Result<> Wasip2Network::check_connection_limit() const {
  if (poller_.lingering() >= most_lingering)
    return fail(Errc::limit_reached, "10,000 closed connections still wait for their peers to read");
  if (open_connections + poller_.lingering() < most_connections) return {};
  return fail(Errc::limit_reached, "an instance has at most 190,000 connections");
}

Result<Owned<StreamHandle>> Wasip2Network::adopt_connected(wasi::Owned<wasi::drop_tcp> socket, wasi::Id input,
                                                           wasi::Id output) {
  HostConnection host(std::move(socket), input, output);
  POLDER_TRY(poller_.claim_room(HostConnection::watches));
  auto handle = allocating([&]() -> Result<Owned<StreamHandle>> {
    OwnedConnection owned;
    owned.push_back(std::move(host));
    return make_handle<Connection>(*this, owned);
  });
  if (handle) {
    ++open_connections;
  } else {
    poller_.release_room(HostConnection::watches);
  }
  return handle;
}

Result<Owned<ListenerHandle>> Wasip2Network::listen(const Address& address, const ListenOptions& options) {
  POLDER_TRY_ASSIGN(Socket socket, open_socket(address.family()));
  const wasi::Id id = socket.id();
  Listener::Host host{std::move(socket), wasi::Pollable(wasi::subscribe_tcp(id))};
  static_cast<void>(wasi::perform(wasi::tcp_set_backlog, id, std::uint64_t{std::max(options.backlog, 1U)}));  // A hint.
  POLDER_TRY(wasi::perform_with_address(wasi::tcp_start_bind, id, address));
  POLDER_TRY(poller_.await(host.pollable, [&] { return wasi::perform(wasi::tcp_finish_bind, id); }));
  POLDER_TRY(wasi::perform(wasi::tcp_start_listen, id));
  POLDER_TRY(poller_.await(host.pollable, [&] { return wasi::perform(wasi::tcp_finish_listen, id); }));
  return make_handle<Listener>(*this, std::move(host));
}

Result<Owned<StreamHandle>> Wasip2Network::dial(const Address& address, const DialOptions& options) {
  POLDER_TRY(check_connection_limit());
  POLDER_TRY_ASSIGN(Socket socket, open_socket(address.family()));
  const wasi::Id id = socket.id();
  if (options.local_address) {
    POLDER_TRY(wasi::perform_with_address(wasi::tcp_start_bind, id, *options.local_address));
    POLDER_TRY(poller_.await(wasi::Pollable(wasi::subscribe_tcp(id)),
                             [&] { return wasi::perform(wasi::tcp_finish_bind, id); }));
  }
  POLDER_TRY(wasi::perform_with_address(wasi::tcp_start_connect, id, address));
  POLDER_TRY_ASSIGN(const auto streams, poller_.await(wasi::Pollable(wasi::subscribe_tcp(id)), [&] {
    return wasi::call<std::array<wasi::Id, 2>>(wasi::tcp_finish_connect, id);
  }));
  POLDER_TRY_ASSIGN(auto handle, adopt_connected(std::move(socket), streams[0], streams[1]));
  handle->peer = address;
  return handle;
}

}  // namespace polder::detail
