// TCP connections, dialling and listening.
#include <algorithm>
#include <polder/capabilities.hpp>
#include <polder/sync.hpp>
#include <tuple>

#include "backends/iocp/socket.hpp"
#include "runtime/base/compiler.hpp"

#include <mstcpip.h>
#include <mswsock.h>

namespace polder::detail {

namespace {

// While its buffer has any room, Windows takes a send of any size, into memory that cannot be paged.
constexpr std::size_t largest_send = std::size_t{256} * 1024;

bool is_connection_gone(const Error& error) {
  return error == Errc::connection_reset || error == Errc::connection_aborted || error == Errc::not_connected;
}

bool is_wine() {
  static const bool is_it = GetProcAddress(GetModuleHandleW(L"ntdll"), "wine_get_version") != nullptr;
  return is_it;
}

bool is_loopback(const Address& address) {
  if (address.family() == Family::ipv4) return address.ip().front() == 127;
  return std::ranges::equal(address.ip(), std::array<std::uint8_t, 16>{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1});
}

class TcpConnection final : public SocketHandle<StreamHandle> {
 public:
  using SocketHandle::SocketHandle;

  Result<> connect(const Address& address, const DialOptions& options) {
    if (options.before_connect) POLDER_TRY(options.before_connect(static_cast<std::intptr_t>(socket().get())));
    // `ConnectEx` wants a bound socket.
    const bool is_ipv4 = address.family() == Family::ipv4;
    const Address any = is_ipv4 ? Address() : Address(std::array<std::uint8_t, 16>{}, 0);
    POLDER_TRY(socket().bind(options.local_address.value_or(any)));
    if (is_loopback(address)) fail_fast_when_refused();
    POLDER_TRY_ASSIGN(const auto connect_ex, socket().extension<LPFN_CONNECTEX>(WSAID_CONNECTEX));
    const SocketAddress remote(address);
    POLDER_TRY(perform(Lane::write, [&](OVERLAPPED* overlapped, DWORD* count) {
      return connect_ex(socket().get(), remote.get(), remote.size, nullptr, 0, count, overlapped);
    }));
    // Until then, `shutdown` and `getpeername` take it to be unconnected.
    POLDER_TRY(winsock_call(setsockopt(socket().get(), SOL_SOCKET, SO_UPDATE_CONNECT_CONTEXT, nullptr, 0)));
    // With nobody listening on a local port, the socket may have been given that very port.
    if (const auto local = local_address(); local && *local == address) return fail(Errc::connection_refused);
    return start(address);
  }

  static Result<Owned<StreamHandle>> of_connected(IocpNetwork& network, Socket socket,
                                                  const std::optional<Address>& other_end) {
    POLDER_TRY_ASSIGN(auto connection, open_socket_handle<TcpConnection>(network, std::move(socket), true));
    POLDER_TRY(connection->start(other_end.value_or(Address())));
    return connection;
  }

  /// Once it is connected.
  Result<> start(const Address& other_end) {
    peer = other_end;
    // These fail if the peer has reset the connection already, which the first call on it will report.
    std::ignore = set_option(SocketOption::no_delay, 1);
    std::ignore = set_option(SocketOption::keep_alive_seconds, default_keep_alive_seconds);
    POLDER_TRY_ASSIGN(base_, socket().base_handle());
    u_long is_non_blocking = 1;  // For `write`. Overlapped calls ignore it.
    return winsock_call(ioctlsocket(socket().get(), static_cast<long>(FIONBIO), &is_non_blocking));
  }

  Result<std::size_t> read(std::span<std::byte> into) override {
    WSABUF buffer = to_buffer(into);
    DWORD flags = 0;
    return receive([&](OVERLAPPED* overlapped, DWORD* count) {
      return WSARecv(socket().get(), &buffer, 1, count, &flags, overlapped, nullptr) == 0;
    });
  }

  Result<> check_readable() override {
    WSAPOLLFD request{socket().get(), POLLRDNORM, 0};
    if (WSAPoll(&request, 1, 0) == 0) return fail(Errc::would_block);
    return {};
  }

  Result<> watch_input() override {
    if (check_readable()) return {};
    if (!probe_.expired()) return fail(Errc::would_block);
    const auto probe = std::make_shared<Probe>(desc());
    CompletionPort& port = iocp_network().poller(processor());
    port.keep(probe);
    probe_ = probe;
    WSABUF none{};
    DWORD flags = 0;
    const bool has_succeeded = WSARecv(socket().get(), &none, 1, nullptr, &flags, probe.get(), nullptr) == 0;
    const bool is_pending = !has_succeeded && WSAGetLastError() == WSA_IO_PENDING;
    if (has_succeeded ? skips_packets() : !is_pending) port.let_go(*probe);
    return is_pending ? fail(Errc::would_block) : Result<>();
  }

  // A receive of no bytes completes when there are some. A failure stays with the socket for the next read.
  Result<> wait_readable() override {
    if (check_readable()) return {};
    const Result<std::size_t> count = read({});
    const bool was_ended = !count && (count.error() == Errc::cancelled || count.error() == Errc::timed_out ||
                                      count.error() == Errc::closed);
    return was_ended ? fail(count.error()) : Result<>();
  }

  // A writer that needs room takes the socket's one parked poll, and hears of a reset itself.
  Result<HangUp> wait_for_hang_up(HangUp extent) override {
    for (;;) {
      POLDER_TRY_ASSIGN(const auto right, right_to_poll_.acquire());
      if (const Status status = desc().check(Lane::watch); !status) return fail(status.error());
      Result<HangUp> seen = iocp_network().poll_for_hang_up(desc(), base_, extent, hang_up_stopper_);
      if (seen || seen.error() != Errc::would_block) return seen;
    }
  }

  Result<> set_option(SocketOption option, int value) override { return socket().set_option(option, value); }

  void arrange_reset() override { std::ignore = socket().set(SOL_SOCKET, SO_LINGER, linger{1, 0}); }
  // Under Wine the peer sees a clean end first.
  [[nodiscard]] bool can_reset() const override { return !is_wine(); }

  // A timed-out write must say how much went out and leave the stream usable, and a cancelled overlapped
  // send does neither. So the send itself never waits, and the overlapped operation is the wait for room.
  // For the same reason, files do not go by `TransmitFile`.
  Result<std::size_t> write(std::span<const Bytes> pieces) override {
    for (;;) {
      if (auto sent = send_at_once(pieces); sent || sent.error() != Errc::would_block) return sent;
      POLDER_TRY(wait_for_room());
    }
  }

  Result<> close_write() override {
    // A connection that has already ended, in both directions or by a reset, leaves nothing to do.
    const Result<> ended = winsock_call(shutdown(socket().get(), SD_SEND));
    if (ended) room_stopper_.stop();
    if (ended || is_connection_gone(ended.error())) return {};
    return ended;
  }

 private:
  [[nodiscard]] bool is_connected() const override { return peer.has_value(); }

  void stop_watching_input() override {
    if (const auto probe = probe_.lock()) CancelIoEx(socket().handle(), probe.get());
  }

  // Windows otherwise answers a refusal by trying again for two seconds. It needs Windows 10 1709.
  void fail_fast_when_refused() {
    struct InitialTimeout {          // `TCP_INITIAL_RTO_PARAMETERS`, which MinGW's headers lack.
      USHORT round_trip = 0xffff;    // Unspecified.
      UCHAR retransmissions = 0xfe;  // None.
    };
    std::ignore = socket().control(_WSAIOW(IOC_VENDOR, 17), InitialTimeout());
  }

  Result<> wait_for_room() {
    hang_up_stopper_.stop();
    const std::lock_guard right(right_to_poll_);
    hang_up_stopper_.resume();
    POLDER_TRY(iocp_network().poll_socket(desc(), base_, Interest::writable, true, &room_stopper_));
    if (room_stopper_.is_stopped()) return fail(Errc::broken_pipe);
    // A run of false answers would otherwise win every race against the deadline's timer.
    if (const Status status = desc().may_go_on(Lane::write); !status) return fail(status.error());
    return {};
  }

  // Kept out of line, so that a parked write does not carry this array on its fiber's stack.
  POLDER_NOINLINE Result<std::size_t> send_at_once(std::span<const Bytes> pieces) {
    std::array<WSABUF, max_write_pieces> buffers;  // NOLINT(*-member-init): filled as far as it is used.
    DWORD used = 0;
    for (std::size_t room = largest_send; used < pieces.size() && room != 0; ++used) {
      buffers[used] = to_buffer(pieces[used], room);
      room -= buffers[used].len;
    }
    DWORD count = 0;
    if (WSASend(socket().get(), buffers.data(), used, &count, 0, nullptr, nullptr) == 0) return count;
    return fail(call_error(static_cast<DWORD>(WSAGetLastError())));
  }

  PollStopper room_stopper_;  // The driver has no event for our own `shutdown`.

  PollStopper hang_up_stopper_;
  Mutex right_to_poll_;
  HANDLE base_ = nullptr;
  std::weak_ptr<Probe> probe_;  // Guarded by the read turn.
};

class TcpListenerHandle final : public SocketHandle<ListenerHandle> {
 public:
  using SocketHandle::SocketHandle;

  // `SO_REUSEADDR` stays off. Here it would let two listeners take one port, and a restart does not need it.
  Result<> listen(const Address& address, unsigned backlog) {
    family = address.family();
    POLDER_TRY(socket().bind(address));
    // A plain number is cut to 200. A negative one is what `SOMAXCONN_HINT` makes.
    const auto length = static_cast<int>(std::min(backlog, 65535U));
    return winsock_call(::listen(socket().get(), length > 200 ? -length : length));
  }

  Result<Owned<StreamHandle>> accept() override {
    if (!parse_addresses_) {
      POLDER_TRY_ASSIGN(accept_ex_, socket().extension<LPFN_ACCEPTEX>(WSAID_ACCEPTEX));
      POLDER_TRY_ASSIGN(parse_addresses_, socket().extension<LPFN_GETACCEPTEXSOCKADDRS>(WSAID_GETACCEPTEXSOCKADDRS));
    }
    for (;;) {
      auto client = accept_one();
      // A client that has left already is no failure of the listener.
      if (client || !(is_connection_gone(client.error()) || client.error() == Errc::would_block)) return client;
      if (const Status status = desc().may_go_on(Lane::read); !status) return fail(status.error());
    }
  }

  Family family = Family::ipv4;

 private:
  // It asks for no first bytes, so a cancel finds it either untouched or complete, and no client is lost.
  Result<Owned<StreamHandle>> accept_one() {
    POLDER_TRY_ASSIGN(Socket client, Socket::open(family, SOCK_STREAM));
    constexpr DWORD address_room = sizeof(sockaddr_in6) + 16;
    alignas(sockaddr_in6) std::array<char, std::size_t{2} * address_room> addresses{};
    POLDER_TRY(perform(Lane::read, [&](OVERLAPPED* overlapped, DWORD* count) {
      return accept_ex_(socket().get(), client.get(), addresses.data(), 0, address_room, address_room, count,
                        overlapped);
    }));
    POLDER_TRY(client.set(SOL_SOCKET, SO_UPDATE_ACCEPT_CONTEXT, socket().get()));

    sockaddr* local = nullptr;
    sockaddr* remote = nullptr;
    int local_size = 0;
    int remote_size = 0;
    parse_addresses_(addresses.data(), 0, address_room, address_room, &local, &local_size, &remote, &remote_size);
    const auto other_end = SocketAddress::to_address(remote, static_cast<std::size_t>(remote_size));
    return TcpConnection::of_connected(iocp_network(), std::move(client), other_end);
  }

  LPFN_ACCEPTEX accept_ex_ = nullptr;
  LPFN_GETACCEPTEXSOCKADDRS parse_addresses_ = nullptr;
};

}  // namespace

Result<Owned<ListenerHandle>> IocpNetwork::listen(const Address& address, const ListenOptions& options) {
  POLDER_TRY_ASSIGN(Socket socket, Socket::open(address.family(), SOCK_STREAM));
  POLDER_TRY_ASSIGN(auto listener, open_socket_handle<TcpListenerHandle>(*this, std::move(socket), true));
  POLDER_TRY(listener->listen(address, options.backlog));
  return listener;
}

Result<Owned<StreamHandle>> IocpNetwork::dial(const Address& address, const DialOptions& options) {
  POLDER_TRY_ASSIGN(Socket socket, Socket::open(address.family(), SOCK_STREAM));
  POLDER_TRY_ASSIGN(auto connection, open_socket_handle<TcpConnection>(*this, std::move(socket), true));
  POLDER_TRY(connection->connect(address, options));
  return connection;
}

// It works on a duplicate, which is overlapped, and so that a failure leaves the original open.
Result<Owned<Handle>> IocpNetwork::adopt(std::intptr_t descriptor, Adopted kind) {
  if (kind == Adopted::unix_listener || kind == Adopted::stream) return unsupported(Capability::unix_sockets);
  POLDER_TRY_ASSIGN(Socket socket, Socket::duplicate(static_cast<SOCKET>(descriptor)));
  POLDER_TRY_ASSIGN(const SocketFacts facts, check_socket(static_cast<SOCKET>(descriptor), kind));
  const auto open = [&]() -> Result<Owned<Handle>> {
    if (kind == Adopted::udp_socket) return adopt_udp(std::move(socket), facts);
    if (kind == Adopted::tcp_stream) return TcpConnection::of_connected(*this, std::move(socket), facts.peer);
    POLDER_TRY_ASSIGN(auto listener, open_socket_handle<TcpListenerHandle>(*this, std::move(socket), true));
    listener->family = facts.family;
    return listener;
  };
  auto handle = open();
  if (handle) closesocket(static_cast<SOCKET>(descriptor));
  return handle;
}

}  // namespace polder::detail
