// Listening and dialling, over TCP and Unix-domain sockets.
#include <sys/stat.h>
#include <sys/un.h>

#include <algorithm>
#include <climits>
#include <polder/fiber.hpp>

#include "backends/posix/calls.hpp"
#include "backends/posix/stream_socket.hpp"

namespace polder::detail {

namespace {

// Accepted sockets inherit these from their listener.
Result<Descriptor> open_tcp_socket(Family family) {
  POLDER_TRY_ASSIGN(Descriptor socket, open_socket(to_domain(family), SOCK_STREAM));
  POLDER_TRY(set_socket_option(socket.get(), SocketOption::no_delay, 1));
  POLDER_TRY(set_socket_option(socket.get(), SocketOption::keep_alive_seconds, default_keep_alive_seconds));
  return socket;
}

Result<> start_listening(const Descriptor& socket, unsigned backlog) {
  POLDER_TRY(
      system_call([&] { return ::listen(socket.get(), static_cast<int>(std::min<unsigned>(backlog, INT_MAX))); }));
  return {};
}

class Listener : public SocketHandle {
 public:
  using SocketHandle::SocketHandle;

 protected:
  Result<Descriptor> accept_next(SocketAddress& client) {
    for (;;) {
      Result<Descriptor> socket = desc().retry(Lane::read, [&] {
        client = {};
        return accept_socket(number(), client);
      });
      // These are one client's trouble, not the listener's.
      if (socket || (socket.error() != Errc::connection_aborted && socket.error() != Errc::protocol_error))
        return socket;
    }
  }
};

class TcpListenerHandle final : public Listener {
 public:
  using Listener::Listener;

  Result<OwnedHandle> accept() override {
    SocketAddress client;
    POLDER_TRY_ASSIGN(Descriptor socket, accept_next(client));
    POLDER_TRY_ASSIGN(OwnedHandle handle, posix_backend().adopt_tcp(std::move(socket)));
    handle->peer = client.to_address().value_or(Address());  // macOS gives none for a client that has left.
    return handle;
  }
};

/// Removes a socket's file, unless another has taken its name.
class SocketFile {
 public:
  explicit SocketFile(std::string path) : path_(std::move(path)) { lstat(path_.c_str(), &identity_); }

  void remove() const {
    struct stat now{};
    if (lstat(path_.c_str(), &now) == 0 && now.st_dev == identity_.st_dev && now.st_ino == identity_.st_ino) {
      unlink(path_.c_str());
    }
  }

 private:
  std::string path_;
  struct stat identity_{};
};

class UnixListenerHandle final : public Listener {
 public:
  UnixListenerHandle(PosixBackend& backend, Descriptor socket, SocketFile file)
      : Listener(backend, std::move(socket)), file_(std::move(file)) {}

  Result<OwnedHandle> accept() override {
    SocketAddress client;
    POLDER_TRY_ASSIGN(Descriptor socket, accept_next(client));
    return open<StreamSocket>(posix_backend(), std::move(socket), false);
  }

  void release() override {
    file_.remove();
    Listener::release();
  }

 private:
  SocketFile file_;
};

Result<sockaddr_un> unix_address(const std::string& path) {
  sockaddr_un address{};
  if (path.empty() || path.size() >= sizeof address.sun_path || path.find('\0') != std::string::npos) {
    return fail(Errc::invalid_argument,
                "a socket's path has 1 to " + std::to_string(sizeof address.sun_path - 1) + " bytes, and no NUL");
  }
  address.sun_family = AF_UNIX;
  std::ranges::copy(path, std::begin(address.sun_path));
  return address;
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

Result<OwnedHandle> PosixBackend::adopt_tcp(Descriptor socket) {
  return PosixHandle::open<StreamSocket>(*this, std::move(socket), true);
}

Result<OwnedHandle> PosixBackend::listen(const Address& address, const ListenOptions& options) {
  POLDER_TRY_ASSIGN(Descriptor socket, open_tcp_socket(address.family()));
  POLDER_TRY(set_socket_flag(socket.get(), SOL_SOCKET, SO_REUSEADDR, 1));
  if (options.reuse_port) POLDER_TRY(set_socket_flag(socket.get(), SOL_SOCKET, SO_REUSEPORT, 1));
  if (address.family() == Family::ipv6) POLDER_TRY(set_socket_flag(socket.get(), IPPROTO_IPV6, IPV6_V6ONLY, 0));
  const SocketAddress local(address);
  POLDER_TRY(system_call([&] { return bind(socket.get(), local.get(), local.size); }));
  POLDER_TRY(start_listening(socket, options.backlog));
  return PosixHandle::open<TcpListenerHandle>(*this, std::move(socket));
}

Result<OwnedHandle> PosixBackend::dial(const Address& address) {
  POLDER_TRY_ASSIGN(Descriptor socket, open_tcp_socket(address.family()));
  const int number = socket.get();
  const SocketAddress remote(address);
  if (connect(number, remote.get(), remote.size) != 0) {
    // An interrupted connect goes on in the background too.
    const std::errc code = last_errno();
    if (code != std::errc::operation_in_progress && code != std::errc::interrupted) return fail(Error(code));
  }
  // Only now, because a poller reports a socket that is not yet connecting as hung up.
  POLDER_TRY_ASSIGN(OwnedHandle handle, adopt_tcp(std::move(socket)));
  auto& connecting = static_cast<StreamSocket&>(*handle);
  POLDER_TRY_ASSIGN(handle->peer, connecting.retry_until_writable([&] { return connected_peer(number); }));
  // With nobody listening on a local port, the kernel may pick that very port and connect it to itself.
  if (const auto local = handle->local_address(); local && *local == handle->peer)
    return fail(Errc::connection_refused);
  return handle;
}

Result<std::vector<Address>> PosixBackend::resolve(const std::string& name, Family family) {
  return resolve_with_system(name, family);
}

Result<OwnedHandle> PosixBackend::listen_unix(const std::string& path) {
  POLDER_TRY_ASSIGN(const sockaddr_un address, unix_address(path));
  POLDER_TRY_ASSIGN(Descriptor socket, open_socket(AF_UNIX, SOCK_STREAM));
  POLDER_TRY(
      system_call([&] { return bind(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address); }));
  SocketFile file(path);
  if (Result<> listening = start_listening(socket, ListenOptions().backlog); !listening) {
    file.remove();
    return fail(std::move(listening).error());
  }
  return PosixHandle::open<UnixListenerHandle>(*this, std::move(socket), std::move(file));
}

Result<OwnedHandle> PosixBackend::dial_unix(const std::string& path) {
  POLDER_TRY_ASSIGN(const sockaddr_un address, unix_address(path));
  POLDER_TRY_ASSIGN(Descriptor socket, open_socket(AF_UNIX, SOCK_STREAM));
  for (;;) {
    const auto connected =
        system_call([&] { return connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address); });
    if (connected) return PosixHandle::open<StreamSocket>(*this, std::move(socket), false);
    if (connected.error() != Errc::would_block) return fail(connected.error());
    // The backlog is full, and Linux has no event for room in it.
    if (!sleep(std::chrono::milliseconds(5))) return fail(Errc::cancelled);
  }
}

}  // namespace polder::detail
