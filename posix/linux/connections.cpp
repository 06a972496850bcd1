// `connect`, `accept` and `getaddrinfo`.
#include <polder/allocating.hpp>
#include <string>

#include "posix/linux/blocked.hpp"
#include "posix/linux/kernel_waits.hpp"
#include "posix/linux/registry.hpp"
#include "runtime/io/network.hpp"

namespace polder::detail::posix {

namespace {

// Gives the `errno` value or zero. Asking again is also how to learn the outcome: it leaves the socket in the state
// that a blocking call would.
int connect_without_waiting(int socket, const sockaddr* address, socklen_t length) {
  const int flags = fcntl(socket, F_GETFL);
  fcntl(socket, F_SETFL, flags | O_NONBLOCK);
  const int code = next::connect(socket, address, length) == 0 ? 0 : errno;
  fcntl(socket, F_SETFL, flags);
  return code;
}

int connect_in(Call& call, int socket, const sockaddr* address, socklen_t length) {
  const int first = connect_without_waiting(socket, address, length);
  Blocked blocked(call, socket, POLLOUT);
  // A Unix-domain listener's backlog is full, and no event says when it has room.
  const bool is_queueing = first == EAGAIN && option_of(socket, SO_DOMAIN) == AF_UNIX;
  if (is_queueing) blocked.look_again_regularly();
  int code = first;
  while (code == EINPROGRESS || code == EALREADY || (is_queueing && code == EAGAIN)) {
    if (const int failure = blocked.wait()) return failure == EAGAIN ? first : failure;
    code = connect_without_waiting(socket, address, length);
  }
  return code;
}

// The right to look at a listener and then call it. Two threads that both saw the one client would leave one blocked.
struct TurnAt : Link<> {
  std::uintptr_t key = 0;
};

constinit Registry<TurnAt> turns_at;

// `accept` has no `MSG_DONTWAIT`, so this makes it once `poll` says that it will not wait.
template <class Attempt>
int accept_when_ready(Call& call, int listener, Attempt attempt) {
  for (Blocked blocked(call, listener, POLLIN);;) {
    TurnAt turn{{}, static_cast<std::uintptr_t>(listener)};
    while (!turns_at.add_first(turn)) {
      if (const int code = sleep_for({.tv_sec = 0, .tv_nsec = 100'000}, nullptr)) return fail_with(code);
    }
    const bool is_ready = events_of(listener, POLLIN) != 0;
    const int client = is_ready ? attempt() : -1;
    turns_at.remove(turn);
    if (is_ready) return client;
    if (const int code = blocked.wait()) return fail_with(code);
  }
}

template <class Attempt>
int accept_by(int listener, Attempt attempt) {
  Call* call = calling();
  if (call && !call->shares_thread) return call->host->waits->transfer(listener, POLLIN, attempt);
  const int callers_errno = errno;
  if (!call || !is_blocking(listener) || !option_of(listener, SO_ACCEPTCONN)) return attempt();
  if (const int code = give_way(*call)) return fail_with(code);
  const int client = accept_when_ready(*call, listener, attempt);
  if (client >= 0) errno = callers_errno;
  return client;
}

// It has its own copy of everything, since a lookup that is cancelled finishes alone.
struct Lookup {
  Lookup(const char* wanted_host, const char* wanted_service, const addrinfo& given) : host(wanted_host), hints(given) {
    if (wanted_service) service = wanted_service;
  }
  Lookup(const Lookup&) = delete;
  Lookup& operator=(const Lookup&) = delete;
  ~Lookup() {
    if (found) freeaddrinfo(found);
  }

  void run() {
    status = next::getaddrinfo(host.c_str(), service ? service->c_str() : nullptr, &hints, &found);
    code = errno;
  }

  std::string host;
  std::optional<std::string> service;
  addrinfo hints;
  addrinfo* found = nullptr;
  int status = 0;
  int code = 0;
};

Result<int> look_up_on_a_thread(const char* host, const char* service, const addrinfo& hints, addrinfo** found) {
  const auto lookup = std::make_shared<Lookup>(host, service, hints);
  POLDER_TRY(run_blocking_lookup([lookup] {
    lookup->run();
    return std::vector<Address>();
  }));
  if (lookup->status == 0) *found = std::exchange(lookup->found, nullptr);
  if (lookup->status == EAI_SYSTEM) errno = lookup->code;
  return lookup->status;
}

}  // namespace

POLDER_REPLACE(int, connect, int socket, const sockaddr* address, socklen_t length) {
  const auto plain = [&] { return next::connect(socket, address, length); };
  Call* call = calling();
  if (call && !call->shares_thread) return call->host->waits->transfer(socket, 0, plain);
  const int callers_errno = errno;
  if (!call || !is_blocking(socket)) return plain();
  const int code = connect_in(*call, socket, address, length);
  errno = callers_errno;
  return code == 0 ? 0 : fail_with(code);
}

POLDER_REPLACE(int, accept, int listener, sockaddr* peer, socklen_t* length) {
  return accept_by(listener, [&] { return next::accept(listener, peer, length); });
}

POLDER_REPLACE(int, accept4, int listener, sockaddr* peer, socklen_t* length, int flags) {
  return accept_by(listener, [&] { return next::accept4(listener, peer, length, flags); });
}

POLDER_REPLACE(int, getaddrinfo, const char* host, const char* service, const addrinfo* hints, addrinfo** found) {
  if (!host || (hints && (hints->ai_flags & AI_NUMERICHOST)) || !calling()) {
    return next::getaddrinfo(host, service, hints, found);
  }
  // What glibc takes no hints to mean.
  const addrinfo given = hints ? *hints : addrinfo{.ai_flags = AI_V4MAPPED | AI_ADDRCONFIG, .ai_family = AF_UNSPEC};
  addrinfo numeric = given;
  numeric.ai_flags |= AI_NUMERICHOST;
  if (next::getaddrinfo(host, service, &numeric, found) == 0) return 0;
  const Result<int> status = allocating([&] { return look_up_on_a_thread(host, service, given, found); });
  if (status) return *status;
  errno = errno_for(status.error());
  return EAI_SYSTEM;
}

}  // namespace polder::detail::posix
