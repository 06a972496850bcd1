// Listening and dialling, over TCP and Unix-domain sockets.
#include <sys/stat.h>
#include <sys/un.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstddef>
#include <polder/fiber.hpp>

#include "backends/posix/calls.hpp"
#include "backends/posix/stream_socket.hpp"

namespace polder::detail {

namespace {

// Accepted sockets inherit these from their listener.
Result<Descriptor> open_tcp_socket(Family family) {
  POLDER_TRY_ASSIGN(Descriptor socket, open_socket(to_domain(family), SOCK_STREAM));
  POLDER_TRY(set_tcp_defaults(socket.get()));
  return socket;
}

Result<> bind_before_connecting(int socket, const Address& address) {
  if (address.port() != 0) POLDER_TRY(set_socket_flag(socket, SOL_SOCKET, SO_REUSEADDR, 1));
#ifdef IP_BIND_ADDRESS_NO_PORT  // Or each connection would need a port of its own, whoever its peer is.
  static_cast<void>(set_socket_flag(socket, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, 1));
#endif
  const SocketAddress local(address);
  POLDER_TRY(system_call([&] { return bind(socket, local.get(), local.size); }));
  return {};
}

Result<> start_listening(const Descriptor& socket, unsigned backlog) {
  POLDER_TRY(
      system_call([&] { return ::listen(socket.get(), static_cast<int>(std::min<unsigned>(backlog, INT_MAX))); }));
  return {};
}

// Linux also passes on the errors that the network has already reported for the new connection.
bool is_one_clients_trouble(const Error& error) {
  constexpr std::array numbers{ECONNABORTED, ECONNRESET,   EPROTO,      ENETDOWN, ENETUNREACH,
                               EHOSTDOWN,    EHOSTUNREACH, ENOPROTOOPT, ETIMEDOUT};
  return std::ranges::find(numbers, error.error_code().value()) != numbers.end();
}

class Listener : public SocketHandle<ListenerHandle> {
 public:
  using SocketHandle::SocketHandle;

 protected:
  Result<Descriptor> accept_next(SocketAddress& client) {
    for (;;) {
      Result<Descriptor> socket = desc().retry(Lane::read, [&] {
        client = {};
        return accept_socket(number(), client);
      });
      if (socket || !is_one_clients_trouble(socket.error())) return socket;
    }
  }
};

class TcpListenerHandle final : public Listener {
 public:
  using Listener::Listener;

  Result<Owned<StreamHandle>> accept() override {
    SocketAddress client;
    POLDER_TRY_ASSIGN(Descriptor socket, accept_next(client));
    POLDER_TRY_ASSIGN(auto handle, posix_network().adopt_tcp(std::move(socket)));
    handle->peer = client.to_address().value_or(Address());  // macOS gives none for a client that has left.
    return handle;
  }
};

/// Removes a socket's file, unless another has taken its name.
class SocketFile {
 public:
  explicit SocketFile(const sockaddr_un& address) : address_(address) { lstat(path(), &identity_); }

  [[nodiscard]] bool is_socket() const { return S_ISSOCK(identity_.st_mode); }

  void remove() const {
    struct stat now{};
    if (lstat(path(), &now) == 0 && now.st_dev == identity_.st_dev && now.st_ino == identity_.st_ino) {
      unlink(path());
    }
  }

 private:
  [[nodiscard]] const char* path() const { return address_.sun_path; }  // Empty for an abstract name.

  sockaddr_un address_;
  struct stat identity_{};
};

class UnixListenerHandle final : public Listener {
 public:
  UnixListenerHandle(PosixNetwork& network, Descriptor socket, const std::optional<SocketFile>& file)
      : Listener(network, std::move(socket)), file_(file) {}

  Result<Owned<StreamHandle>> accept() override {
    SocketAddress client;
    POLDER_TRY_ASSIGN(Descriptor socket, accept_next(client));
    return open_watched<StreamSocket>(posix_network(), std::move(socket), false);
  }

  void release() override {
    if (file_) file_->remove();
    Listener::release();
  }

 private:
  std::optional<SocketFile> file_;
};

struct UnixAddress {
  [[nodiscard]] const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&raw); }

  sockaddr_un raw{};
  socklen_t size = sizeof raw;
};

Result<UnixAddress> unix_address(std::string_view path) {
  for (const std::string_view scheme : {"unix://", "unix:"}) {
    if (path.starts_with(scheme)) path.remove_prefix(scheme.size());
  }
  UnixAddress address;
  if (path.empty() || path.size() >= sizeof address.raw.sun_path || path.find('\0') != std::string::npos) {
    return fail(Errc::invalid_argument,
                "a socket's path has 1 to " + std::to_string(sizeof address.raw.sun_path - 1) + " bytes, and no NUL");
  }
  address.raw.sun_family = AF_UNIX;
  std::ranges::copy(path, std::begin(address.raw.sun_path));
#ifdef __linux__
  if (path.starts_with('@')) {  // An abstract name, which ends where the address does.
    address.raw.sun_path[0] = '\0';
    address.size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + path.size());
  }
#endif
  return address;
}

// A server that was killed leaves its file behind, with no socket bound to it. A datagram socket can tell
// without troubling a live server, even one that is not listening yet: that is of the wrong type, and does not refuse.
void remove_if_stale(const UnixAddress& address) {
  const SocketFile file(address.raw);
  const Result<Descriptor> probe = open_socket(AF_UNIX, SOCK_DGRAM);
  if (!file.is_socket() || !probe) return;
  if (connect(probe->get(), address.get(), address.size) != 0 && errno == ECONNREFUSED) file.remove();
}

// A writable event proves nothing, since it may be stale. Only having a peer does.
Result<Address> connected_peer(int socket) {
  int failure = 0;
  socklen_t size = sizeof failure;
  POLDER_TRY(system_call([&] { return getsockopt(socket, SOL_SOCKET, SO_ERROR, &failure, &size); }));
  if (failure != 0) return fail(Error(static_cast<std::errc>(failure)));
  SocketAddress peer;
  if (getpeername(socket, peer.get(), &peer.size) != 0) return fail(Errc::would_block);
  return peer.to_address().value_or(Address());
}

}  // namespace

Result<Owned<StreamHandle>> PosixNetwork::adopt_tcp(Descriptor socket) {
  return open_watched<StreamSocket>(*this, std::move(socket), true);
}

Result<Owned<ListenerHandle>> PosixNetwork::adopt_listener(Descriptor socket, bool is_tcp) {
  if (is_tcp) return open_watched<TcpListenerHandle>(*this, std::move(socket));
  return open_watched<UnixListenerHandle>(*this, std::move(socket), std::nullopt);
}

Result<Owned<ListenerHandle>> PosixNetwork::listen(const Address& address, const ListenOptions& options) {
  POLDER_TRY_ASSIGN(Descriptor socket, open_tcp_socket(address.family()));
  POLDER_TRY(set_socket_flag(socket.get(), SOL_SOCKET, SO_REUSEADDR, 1));
  if (options.reuse_port) POLDER_TRY(set_socket_flag(socket.get(), SOL_SOCKET, SO_REUSEPORT, 1));
  if (address.family() == Family::ipv6) POLDER_TRY(set_socket_flag(socket.get(), IPPROTO_IPV6, IPV6_V6ONLY, 0));
  const SocketAddress local(address);
  POLDER_TRY(system_call([&] { return bind(socket.get(), local.get(), local.size); }));
  POLDER_TRY(start_listening(socket, options.backlog));
  return open_watched<TcpListenerHandle>(*this, std::move(socket));
}

Result<Owned<StreamHandle>> PosixNetwork::dial(const Address& address, const DialOptions& options) {
  POLDER_TRY_ASSIGN(Descriptor socket, open_tcp_socket(address.family()));
  const int number = socket.get();
  if (options.before_connect) POLDER_TRY(options.before_connect(number));
  if (options.local_address) POLDER_TRY(bind_before_connecting(number, *options.local_address));
  const SocketAddress remote(address);
  if (connect(number, remote.get(), remote.size) != 0) {
    // An interrupted connect goes on in the background too.
    const std::errc code = last_errno();
    if (code != std::errc::operation_in_progress && code != std::errc::interrupted) return fail(Error(code));
  }
  // Only now, because a poller reports a socket that is not yet connecting as hung up.
  POLDER_TRY_ASSIGN(auto handle, adopt_tcp(std::move(socket)));
  POLDER_TRY_ASSIGN(handle->peer, handle->desc().retry(Lane::write, [&] { return connected_peer(number); }));
  // With nobody listening on a local port, the kernel may pick that very port and connect it to itself.
  if (const auto local = handle->local_address(); local && *local == handle->peer)
    return fail(Errc::connection_refused);
  return handle;
}

Result<std::vector<Address>> PosixNetwork::resolve(const std::string& name, Family family) {
  return resolve_with_system(name, family);
}

Result<Owned<ListenerHandle>> PosixNetwork::listen_unix(const std::string& path) {
  POLDER_TRY_ASSIGN(const UnixAddress address, unix_address(path));
  POLDER_TRY_ASSIGN(Descriptor socket, open_socket(AF_UNIX, SOCK_STREAM));
  remove_if_stale(address);
  POLDER_TRY(system_call([&] { return bind(socket.get(), address.get(), address.size); }));
  const SocketFile file(address.raw);
  if (Result<> listening = start_listening(socket, ListenOptions().backlog); !listening) {
    file.remove();
    return fail(std::move(listening).error());
  }
  return open_watched<UnixListenerHandle>(*this, std::move(socket), file);
}

Result<Owned<StreamHandle>> PosixNetwork::dial_unix(const std::string& path) {
  POLDER_TRY_ASSIGN(const UnixAddress address, unix_address(path));
  POLDER_TRY_ASSIGN(Descriptor socket, open_socket(AF_UNIX, SOCK_STREAM));
  for (;;) {
    const auto connected = system_call([&] { return connect(socket.get(), address.get(), address.size); });
    if (connected) return open_watched<StreamSocket>(*this, std::move(socket), false);
    if (connected.error() != Errc::would_block) return fail(connected.error());
    // The backlog is full, and Linux has no event for room in it.
    if (!sleep(std::chrono::milliseconds(5))) return fail(Errc::cancelled);
  }
}

}  // namespace polder::detail
