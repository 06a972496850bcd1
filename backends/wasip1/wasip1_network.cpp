// WASI preview 1. How it differs from `poll(2)` and BSD sockets:
//
//   - The guest cannot bind or dial. The host grants listening sockets as descriptors from 3 up, and
//     tells nothing about addresses.
//   - Events are hints. Wasmtime 36 reports every subscription as ready once any is.
//   - One closed descriptor fails the whole poll. `Handle::close` waits for the fibers to leave, and
//     they take their watches with them.
//   - Hosts disagree on a poll with no clock or a zero one, so each has a clock of at least 1 ns.
#include <wasi/api.h>
#include <wasi/libc.h>

#include <algorithm>
#include <array>
#include <string>

#include "backends/wasi/wasi_stream.hpp"
#include "runtime/base/fatal.hpp"

// Imported anew, since polder::posix gives wasi-libc's calls a table of its own.
#define POLDER_HOST_CALL(name) \
  __attribute__((import_module("wasi_snapshot_preview1"), import_name(#name))) decltype(__wasi_##name) host_##name
extern "C" {
POLDER_HOST_CALL(fd_read);
POLDER_HOST_CALL(fd_write);
POLDER_HOST_CALL(fd_close);
POLDER_HOST_CALL(fd_fdstat_get);
POLDER_HOST_CALL(fd_fdstat_set_flags);
}

namespace polder {

Time platform::now() {
  __wasi_timestamp_t time = 0;
  if (__wasi_clock_time_get(__WASI_CLOCKID_MONOTONIC, 1, &time) != 0) detail::die("the host has no monotonic clock");
  return Time(Clock::duration(time));
}

namespace detail {

namespace {

// WASI's error numbers are wasi-libc's.
std::unexpected<Error> host_failure(__wasi_errno_t code) {
  if (code == __WASI_ERRNO_TIMEDOUT) return fail(Errc::connection_aborted, "the peer stopped answering");
  return fail(code == __WASI_ERRNO_INTR ? Error(Errc::would_block) : Error(static_cast<std::errc>(code)));
}

__wasi_subscription_t subscribe_to(std::uint32_t descriptor, Lane lane, std::uint64_t tag) {
  __wasi_subscription_t subscription{};
  subscription.userdata = tag;
  subscription.u.tag = lane == Lane::write ? __WASI_EVENTTYPE_FD_WRITE : __WASI_EVENTTYPE_FD_READ;
  subscription.u.u.fd_read.file_descriptor = static_cast<__wasi_fd_t>(descriptor);
  return subscription;
}

__wasi_subscription_t subscribe_to_clock(Duration timeout) {
  using namespace std::chrono_literals;
  __wasi_subscription_t subscription{};
  subscription.u.tag = __WASI_EVENTTYPE_CLOCK;
  subscription.u.u.clock.id = __WASI_CLOCKID_MONOTONIC;
  subscription.u.u.clock.timeout =
      static_cast<__wasi_timestamp_t>(std::clamp<Clock::duration>(timeout.value(), 1ns, 1h).count());
  return subscription;
}

struct Grant {
  __wasi_fd_t descriptor;
  bool in_use = false;
};

// wasi-libc stops looking for granted directories at the first listener, so this registers them too. With
// polder::posix, which does the same, it finds none.
std::vector<Grant> find_grants() {
  std::vector<Grant> listeners;
  __wasi_fdstat_t status{};
  for (__wasi_fd_t descriptor = 3; host_fd_fdstat_get(descriptor, &status) == 0; ++descriptor) {
    __wasi_prestat_t directory{};
    if (status.fs_filetype == __WASI_FILETYPE_SOCKET_STREAM) {
      listeners.push_back({descriptor});
    } else if (!listeners.empty() && __wasi_fd_prestat_get(descriptor, &directory) == 0) {
      std::string name(directory.u.dir.pr_name_len, '\0');
      if (__wasi_fd_prestat_dir_name(descriptor, reinterpret_cast<std::uint8_t*>(name.data()), name.size()) == 0) {
        __wasilibc_register_preopened_fd(descriptor, name.c_str());
      }
    }
  }
  return listeners;
}

std::vector<Grant>& grants() {
  static std::vector<Grant> found = find_grants();
  return found;
}

Result<std::size_t> read_descriptor(__wasi_fd_t descriptor, std::span<std::byte> into) {
  const __wasi_iovec_t vector{reinterpret_cast<std::uint8_t*>(into.data()), into.size()};
  __wasi_size_t count = 0;
  if (const auto code = host_fd_read(descriptor, &vector, 1, &count)) return host_failure(code);
  return count;
}

template <class Attempt>
auto retry(const Handle& handle, Lane lane, __wasi_fd_t descriptor, Attempt attempt) {
  return static_cast<WasiPoller&>(handle.network().poller(0))
      .retry(handle.desc(), lane, static_cast<std::uint32_t>(descriptor), attempt);
}

class Connection final : public WasiStream {
 public:
  Connection(Network& network, __wasi_fd_t descriptor)
      : WasiStream(network, static_cast<std::uint32_t>(descriptor)), descriptor_(descriptor) {}

  Result<std::size_t> read(std::span<std::byte> into) override { return receive(into); }

  Result<std::size_t> write(std::span<const Bytes> pieces) override {
    std::array<__wasi_ciovec_t, max_write_pieces> vectors;  // Filled as far as it is used.
    std::ranges::transform(pieces, vectors.begin(), [](Bytes piece) {
      return __wasi_ciovec_t{reinterpret_cast<const std::uint8_t*>(piece.data()), piece.size()};
    });
    return retry(*this, Lane::write, descriptor_, [&]() -> Result<std::size_t> {
      __wasi_size_t count = 0;
      if (const auto code = host_fd_write(descriptor_, vectors.data(), pieces.size(), &count))
        return host_failure(code);
      return count;
    });
  }

  Result<> close_write() override {
    const auto code = __wasi_sock_shutdown(descriptor_, __WASI_SDFLAGS_WR);
    if (code != 0 && code != __WASI_ERRNO_NOTCONN) return host_failure(code);
    return {};
  }

  void release() override { static_cast<void>(host_fd_close(descriptor_)); }

 private:
  Result<std::size_t> read_now(std::span<std::byte> into) override { return read_descriptor(descriptor_, into); }

  // With the input at its end this changes nothing, but it fails once the connection is gone.
  bool is_disconnected() override { return __wasi_sock_shutdown(descriptor_, __WASI_SDFLAGS_RD) != 0; }

  __wasi_fd_t descriptor_;
};

class Listener final : public ListenerHandle {
 public:
  Listener(Network& network, Grant& grant) : ListenerHandle(network), grant_(grant) { grant.in_use = true; }

  Result<Owned<StreamHandle>> accept() override {
    return retry(*this, Lane::read, grant_.descriptor, [&]() -> Result<Owned<StreamHandle>> {
      __wasi_fd_t accepted = 0;
      const auto code = __wasi_sock_accept(grant_.descriptor, __WASI_FDFLAGS_NONBLOCK, &accepted);
      if (code != 0)
        return host_failure(code == __WASI_ERRNO_CONNABORTED || code == __WASI_ERRNO_CONNRESET ? __WASI_ERRNO_AGAIN
                                                                                               : code);
      auto handle = allocating([&] { return make_handle<Connection>(network(), accepted); });
      if (!handle) static_cast<void>(host_fd_close(accepted));
      return handle;
    });
  }

  // The guest could never get the socket back, so it stays open for the next `listen`.
  void release() override { grant_.in_use = false; }

 private:
  Grant& grant_;
};

class StandardInput final : public WasiStream {
 public:
  explicit StandardInput(Network& network) : WasiStream(network, 0) {}

  Result<std::size_t> read(std::span<std::byte> into) override { return receive(into); }
  void release() override {}

 private:
  Result<std::size_t> read_now(std::span<std::byte> into) override {
    // Wasmtime reads through a buffer of 8 KiB but polls the descriptor, so what a smaller read left there would wait
    // for more input. The rest waits here instead, for this stream or the next.
    static std::array<std::byte, std::size_t{8} * 1024> buffer;
    static Bytes rest;
    if (rest.empty()) {
      if (would_block()) return fail(Errc::would_block);
      if (into.size() >= buffer.size()) return read_descriptor(0, into);
      POLDER_TRY_ASSIGN(const std::size_t count, read_descriptor(0, buffer));
      rest = Bytes(buffer).first(count);
    }
    const Bytes part = rest.first(std::min(rest.size(), into.size()));
    std::copy_n(part.data(), part.size(), into.data());
    rest = rest.subspan(part.size());
    return part.size();
  }

  // The descriptor blocks, and only a poll that holds nothing else tells the truth about it.
  static bool would_block() {
    const std::array subscriptions{subscribe_to(0, Lane::read, 0), subscribe_to_clock({})};
    std::array<__wasi_event_t, 2> events{};
    __wasi_size_t count = 0;
    if (__wasi_poll_oneoff(subscriptions.data(), events.data(), events.size(), &count) != 0) return false;
    return std::ranges::count(std::span(events).first(count), __WASI_EVENTTYPE_FD_READ, &__wasi_event_t::type) == 0;
  }
};

class Preview1Poller final : public WasiPoller {
 private:
  void reserve(std::size_t watches) override {
    subscriptions_.reserve(watches + 1);
    events_.reserve(watches + 1);
  }

  void poll_host(const Batch& watches, Duration timeout, WakeList& woken) override {
    subscriptions_.clear();
    for (const Watch* watch : watches)
      subscriptions_.push_back(subscribe_to(watch->source, watch->lane, subscriptions_.size()));
    subscriptions_.push_back(subscribe_to_clock(timeout));
    events_.resize(subscriptions_.size());

    __wasi_size_t count = 0;
    const auto code = __wasi_poll_oneoff(subscriptions_.data(), events_.data(), events_.size(), &count);
    if (code == __WASI_ERRNO_INTR) return;
    if (code != 0) die(host_failure(code).error().during("poll_oneoff").message());
    // An event's own error says only "io". The fiber's next attempt gets the real one.
    for (std::size_t index = 0; index < count; ++index) {
      const __wasi_event_t event = events_[index];
      if (event.type != __WASI_EVENTTYPE_CLOCK) fire(*watches[static_cast<std::size_t>(event.userdata)], woken);
    }
  }

  std::vector<__wasi_subscription_t> subscriptions_;
  std::vector<__wasi_event_t> events_;
};

class Preview1Network final : public Network {
 public:
  WasiPoller& poller(std::size_t /*processor*/) override { return poller_; }

  Result<Owned<ListenerHandle>> listen(const Address& address, const ListenOptions& /*options*/) override {
    const auto grant = std::ranges::find(grants(), false, &Grant::in_use);
    if (grant == grants().end()) {
      return fail(Errc::permission_denied, "the host has granted no " +
                                               std::string(grants().empty() ? "" : "further ") +
                                               "listener; pass -S preview2=n -S tcplisten=" + address.to_string() +
                                               " to wasmtime 36, or build for wasip2");
    }
    if (const auto code = host_fd_fdstat_set_flags(grant->descriptor, __WASI_FDFLAGS_NONBLOCK))
      return host_failure(code);
    return make_handle<Listener>(*this, *grant);
  }

  Result<Owned<StreamHandle>> open_standard_input() override { return make_handle<StandardInput>(*this); }

 private:
  Preview1Poller poller_;
};

// Before the program opens any file, which could otherwise take a number among the grants or miss its directory.
// NOLINTNEXTLINE(bugprone-throwing-static-initialization): no program could start with so little memory.
[[maybe_unused]] const bool has_scanned_grants = !grants().empty();

}  // namespace

Result<std::shared_ptr<Network>> make_network(std::size_t /*processors*/) {
  auto network = std::make_shared<Preview1Network>();
  POLDER_TRY(network->poller(0).claim_room(1));  // A poll has its clock even with no watch.
  return network;
}

}  // namespace detail

}  // namespace polder
