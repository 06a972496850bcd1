#include "backends/posix/calls.hpp"

#include <fcntl.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <sys/types.h>
#include <sys/uio.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <tuple>

#ifdef __linux__
#include <sys/sendfile.h>
#endif

namespace polder::detail {

namespace {

#ifdef __APPLE__

constexpr int keep_alive_idle = TCP_KEEPALIVE;

// macOS cannot set these as it opens a descriptor.
Result<Descriptor> prepare(Result<Descriptor> opened) {
  if (!opened) return opened;
  const int number = opened->get();
  POLDER_TRY(system_call([&] { return fcntl(number, F_SETFD, FD_CLOEXEC); }));
  POLDER_TRY(system_call([&] { return fcntl(number, F_SETFL, O_NONBLOCK); }));
  fcntl(number, F_SETNOSIGPIPE, 1);  // For pipes. It fails on a socket that the peer has reset.
  return opened;
}

template <class Call>
Result<std::size_t> without_sigpipe(Call call) {
  return call();
}

#else

constexpr int keep_alive_idle = TCP_KEEPIDLE;

// For calls that have no `MSG_NOSIGNAL`. The process's own handling of the signal is not Polder's to
// change, so this blocks it on one thread and takes back what the call raised. `sendfile` can raise it
// and still return a count.
template <class Call>
Result<std::size_t> without_sigpipe(Call call) {
  sigset_t pipe_signal;
  sigset_t before;
  sigemptyset(&pipe_signal);
  sigaddset(&pipe_signal, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &pipe_signal, &before);
  Result<std::size_t> result = call();
  const timespec no_wait{};
  sigtimedwait(&pipe_signal, nullptr, &no_wait);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return result;
}

#endif

// macOS and FreeBSD refuse a size that Linux would cut down.
Result<> set_buffer_size(int socket, int name, int size) {
  for (;; size /= 2) {
    Result<> set = set_socket_flag(socket, SOL_SOCKET, name, size);
    if (set || set.error() != Errc::out_of_memory || size <= 65536) return set;
  }
}

}  // namespace

#ifdef __APPLE__

Result<Descriptor> open_socket(int domain, int type) {
  return prepare(Descriptor::open([&] { return socket(domain, type, 0); }));
}

Result<Descriptor> accept_socket(int listener, SocketAddress& peer) {
  // With no descriptor left, `accept` would drop the client, where other systems leave it in the backlog.
  POLDER_TRY(Descriptor::open([&] { return fcntl(listener, F_DUPFD_CLOEXEC, 0); }));
  Result<Descriptor> socket = prepare(Descriptor::open([&] { return accept(listener, peer.get(), &peer.size); }));
  // It inherits `SO_KEEPALIVE` but not the time. This fails only if the peer has reset it already.
  if (socket && peer.to_address()) {
    std::ignore = set_socket_flag(socket->get(), IPPROTO_TCP, keep_alive_idle, default_keep_alive_seconds);
  }
  return socket;
}

Result<std::pair<Descriptor, Descriptor>> open_pipe_ends() {
  std::array<int, 2> ends{};
  POLDER_TRY(system_call([&] { return pipe(ends.data()); }));
  Descriptor unprepared(settle_descriptor(ends[1]));
  POLDER_TRY_ASSIGN(Descriptor reader, prepare(Descriptor(settle_descriptor(ends[0]))));
  POLDER_TRY_ASSIGN(Descriptor writer, prepare(std::move(unprepared)));
  return std::pair(std::move(reader), std::move(writer));
}

#else

Result<Descriptor> open_socket(int domain, int type) {
  return Descriptor::open([&] { return socket(domain, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0); });
}

Result<Descriptor> accept_socket(int listener, SocketAddress& peer) {
  return Descriptor::open([&] { return accept4(listener, peer.get(), &peer.size, SOCK_NONBLOCK | SOCK_CLOEXEC); });
}

Result<std::pair<Descriptor, Descriptor>> open_pipe_ends() {
  std::array<int, 2> ends{};
  POLDER_TRY(system_call([&] { return pipe2(ends.data(), O_NONBLOCK | O_CLOEXEC); }));
  return std::pair(Descriptor(settle_descriptor(ends[0])), Descriptor(settle_descriptor(ends[1])));
}

#endif

Result<Descriptor> duplicate_descriptor(std::intptr_t original) {
  const int number = std::in_range<int>(original) ? static_cast<int>(original) : -1;
  Result<Descriptor> duplicate = Descriptor::open([&] { return fcntl(number, F_DUPFD_CLOEXEC, 0); });
  if (!duplicate && duplicate.error() == Errc::closed)
    return fail(Errc::invalid_argument, "it is not an open descriptor");
  return duplicate;
}

Result<> set_socket_flag(int socket, int level, int name, int value) {
  const auto set = system_call([&] { return setsockopt(socket, level, name, &value, sizeof value); });
  if (set) return {};
  // macOS and FreeBSD refuse options once the peer has reset the connection. The next transfer reports that.
  SocketAddress peer;
  const bool was_reset =
      set.error() == Errc::connection_reset ||
      (set.error() == Errc::invalid_argument && getpeername(socket, peer.get(), &peer.size) != 0 && errno == EINVAL);
  if (!was_reset) return fail(set.error());
  return {};
}

Result<> set_socket_option(int socket, SocketOption option, int value) {
  switch (option) {
    case SocketOption::no_delay:
      return set_socket_flag(socket, IPPROTO_TCP, TCP_NODELAY, value);
    case SocketOption::keep_alive_seconds:
      if (value != 0) POLDER_TRY(set_socket_flag(socket, IPPROTO_TCP, keep_alive_idle, value));
      return set_socket_flag(socket, SOL_SOCKET, SO_KEEPALIVE, value != 0 ? 1 : 0);
    case SocketOption::receive_buffer_size:
      return set_buffer_size(socket, SO_RCVBUF, value);
    case SocketOption::send_buffer_size:
      return set_buffer_size(socket, SO_SNDBUF, value);
  }
  std::unreachable();
}

Result<> set_tcp_defaults(int socket) {
  POLDER_TRY(set_socket_option(socket, SocketOption::no_delay, 1));
  return set_socket_option(socket, SocketOption::keep_alive_seconds, default_keep_alive_seconds);
}

Result<> make_non_blocking(int descriptor) {
  POLDER_TRY_ASSIGN(const int flags, system_call([&] { return fcntl(descriptor, F_GETFL); }));
  POLDER_TRY(system_call([&] { return fcntl(descriptor, F_SETFL, flags | O_NONBLOCK); }));
#ifdef __APPLE__
  fcntl(descriptor, F_SETNOSIGPIPE, 1);
#endif
  return {};
}

Result<> make_ordinary(int pipe) {
  POLDER_TRY(system_call([&] { return fcntl(pipe, F_SETFL, 0); }));
#ifdef __APPLE__
  POLDER_TRY(system_call([&] { return fcntl(pipe, F_SETNOSIGPIPE, 0); }));
#endif
  return {};
}

// Kept out of line, so that a plain write does not carry this array on its fiber's stack.
[[gnu::noinline]] ssize_t send_gathered(int socket, std::span<const Bytes> pieces) {
  std::array<iovec, max_write_pieces> vectors;  // NOLINT(*-member-init): filled as far as it is used.
  msghdr message{};
  message.msg_iov = vectors.data();
  std::size_t room = largest_write;
  for (const Bytes piece : pieces) {
    const std::size_t length = std::min(piece.size(), room);
    vectors[static_cast<std::size_t>(message.msg_iovlen++)] = {const_cast<std::byte*>(piece.data()), length};
    room -= length;
  }
  return sendmsg(socket, &message, send_flags);
}

Result<std::size_t> write_to_pipe(int pipe, Bytes bytes) {
  return without_sigpipe(
      [&] { return transfer_call([&] { return write(pipe, bytes.data(), std::min(bytes.size(), largest_write)); }); });
}

#ifdef __linux__
Result<std::size_t> splice_bytes(int from, int to, std::size_t count, bool may_be_broken) {
  const auto call = [&] {
    return transfer_call([&] { return splice(from, nullptr, to, nullptr, count, SPLICE_F_NONBLOCK); });
  };
  return may_be_broken ? without_sigpipe(call) : call();
}
#endif

Result<std::size_t> send_file_range(int socket, int file, std::uint64_t offset, std::size_t length) {
  Result<std::size_t> count = without_sigpipe([&] {
    return transfer_call([&]() -> ssize_t {
      auto start = static_cast<off_t>(offset);
#if defined(__linux__)
      return sendfile(socket, file, &start, length);
#elif defined(__APPLE__)
      auto sent = static_cast<off_t>(length);
      const int status = sendfile(file, socket, start, &sent, nullptr, 0);
      return status == 0 || sent != 0 ? sent : -1;
#else
      off_t sent = 0;
      const int status = sendfile(file, socket, start, length, nullptr, &sent, 0);
      return status == 0 || sent != 0 ? sent : -1;
#endif
    });
  });
  // What macOS and FreeBSD say once the peer has ended the connection.
  if (!count && count.error() == Errc::not_connected) return fail(Errc::broken_pipe);
  return count;
}

}  // namespace polder::detail
