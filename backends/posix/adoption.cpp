// Descriptors that something else has opened, and that become Polder's.
#include <fcntl.h>
#include <sys/stat.h>

#include <atomic>
#include <cstdlib>

#include "backends/posix/pipe_end.hpp"
#include "backends/posix/stream_socket.hpp"
#include "backends/sockets/socket_setup.hpp"
#include "runtime/base/text.hpp"

namespace polder::detail {

namespace {

constexpr int first_activated = 3;

std::optional<int> number_in(const char* variable) {
  const char* text = std::getenv(variable);
  return text ? parse_number<int>(trim(text)) : std::nullopt;
}

}  // namespace

// It works on a duplicate, so that a failure at any step leaves the original open.
Result<Owned<Handle>> PosixNetwork::adopt(std::intptr_t descriptor, Adopted kind) {
  POLDER_TRY_ASSIGN(Descriptor duplicate, duplicate_descriptor(descriptor));
  POLDER_TRY_ASSIGN(auto handle, adopt_duplicate(std::move(duplicate), kind));
  POLDER_TRY(make_non_blocking(static_cast<int>(descriptor)));
  close(static_cast<int>(descriptor));
  return handle;
}

Result<Owned<Handle>> PosixNetwork::adopt_duplicate(Descriptor duplicate, Adopted kind) {
  const int number = duplicate.get();
  if (struct stat file{}; kind == Adopted::stream && fstat(number, &file) == 0 && S_ISFIFO(file.st_mode)) {
    const bool is_for_writing = (fcntl(number, F_GETFL) & O_ACCMODE) == O_WRONLY;
    return open_watched<PipeEnd>(*this, std::move(duplicate), is_for_writing ? Lane::write : Lane::read);
  }
  POLDER_TRY_ASSIGN(const SocketFacts facts, check_socket(number, kind));
  if (kind == Adopted::stream) return open_watched<StreamSocket>(*this, std::move(duplicate), false);
  if (kind == Adopted::unix_listener) return adopt_listener(std::move(duplicate), false);
  if (kind != Adopted::udp_socket) POLDER_TRY(set_tcp_defaults(number));
  if (kind == Adopted::tcp_listener) return adopt_listener(std::move(duplicate), true);
  Owned<Handle> handle;
  if (kind == Adopted::udp_socket) {
    POLDER_TRY_ASSIGN(handle, adopt_udp(std::move(duplicate), facts.family));
  } else {
    POLDER_TRY_ASSIGN(handle, adopt_tcp(std::move(duplicate)));
  }
  handle->peer = facts.peer;
  return handle;
}

// As `sd_listen_fds`. The variables stay, since another thread may be reading them, and a child's id differs.
Result<std::vector<std::intptr_t>> PosixNetwork::take_activated_sockets() {
  static std::atomic<bool> are_taken = false;
  if (number_in("LISTEN_PID") != getpid() || are_taken.exchange(true)) return {};
  const std::optional<int> count = number_in("LISTEN_FDS");
  if (count < 0) return fail(Errc::invalid_argument, "LISTEN_FDS is not a count");
  std::vector<std::intptr_t> sockets;
  for (int index = 0; index < count; ++index) {
    if (fcntl(first_activated + index, F_SETFD, FD_CLOEXEC) != 0)
      return fail(Errc::invalid_argument, "LISTEN_FDS counts a descriptor that is not open");
    sockets.push_back(first_activated + index);
  }
  return sockets;
}

}  // namespace polder::detail
