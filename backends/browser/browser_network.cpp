// TCP through the bridge, for a page, a worker or Node.js. How it differs from a kernel:
//
//   - Nothing arrives, and nothing leaves, while the module runs. So `poll` hands the thread back to the
//     event loop: whenever it may wait, and otherwise once the time slice is used up.
//   - A write only queues its bytes. After a close the bridge delivers them, even if the page has gone.
//     If the page goes first, the bridge resets the stream.
#include <algorithm>
#include <array>
#include <chrono>
#include <limits>

#include "backends/browser/imports.hpp"
#include "runtime/io/network.hpp"
#include "wasm/event_loop.hpp"

namespace polder {

Time platform::now() {
  return Time(std::chrono::duration_cast<Clock::duration>(platform::Milliseconds(detail::host::now_milliseconds())));
}

namespace detail {

namespace {

using namespace std::chrono_literals;

// The longest that busy fibers keep the page from drawing and the sockets from moving. A turn of the event
// loop takes some tens of microseconds, so a shorter slice would begin to cost throughput.
constexpr auto time_slice = 2ms;

constexpr unsigned longest_backlog = 65535;

// A count must fit an `Outcome`.
constexpr std::size_t largest_transfer = std::numeric_limits<host::Outcome>::max();

Result<std::vector<Address>> to_addresses(host::Outcome outcome) {
  POLDER_TRY(host::to_result(outcome));
  const std::string text = host::last_text();
  std::vector<Address> addresses;
  for (std::string_view rest = text; !rest.empty(); rest.remove_prefix(rest.find(' ') + 1)) {
    POLDER_TRY_ASSIGN(const Address address, Address::parse(rest.substr(0, rest.find(' '))));
    addresses.push_back(address);
  }
  return addresses;
}

Result<Address> to_address(host::Outcome outcome) {
  POLDER_TRY_ASSIGN(const auto addresses, to_addresses(outcome));
  return addresses.front();
}

/// A `Kind` of handle that the host knows by a number.
template <class Kind>
class HostHandle : public Kind {
 public:
  HostHandle(Network& network, host::Id id) : Kind(network), id_(id) { host::watch(id_, &this->desc()); }

  Result<Address> local_address() final { return to_address(host::local_address(id_)); }
  void release() override { host::close(id_, false); }

  [[nodiscard]] host::Id id() const { return id_; }

 private:
  host::Id id_;
};

template <class Kind>
Result<Owned<Kind>> take_handle(Network& network, host::Outcome outcome) {
  POLDER_TRY_ASSIGN(const host::Id id, host::to_id(outcome));
  return make_handle<Kind>(network, id);
}

/// `take_handle` for a dial or a listen, which then waits until that has succeeded.
template <class Kind>
Result<Owned<Kind>> open_handle(Network& network, host::Outcome request) {
  POLDER_TRY_ASSIGN(auto handle, take_handle<Kind>(network, request));
  POLDER_TRY(handle->desc().retry(Lane::write, [&] { return host::to_result(host::open_result(handle->id())); }));
  return handle;
}

/// A connection or standard input. The host refuses the calls that do not fit the second.
class ByteStream final : public HostHandle<StreamHandle> {
 public:
  using HostHandle::HostHandle;

  void start_connection() {
    is_connection_ = true;
    peer = to_address(host::peer_address(id())).value_or(Address());
    host::set_keep_alive(id(), default_keep_alive_seconds);  // If it has failed already, the first read says so.
  }

  Result<std::size_t> read(std::span<std::byte> into) override {
    const std::size_t size = std::min(into.size(), largest_transfer);
    return desc().retry(Lane::read, [&] { return host::to_count(host::read(id(), into.data(), size)); });
  }

  Result<> check_readable() override { return host::to_result(host::check_readable(id())); }

  // The bridge looks behind unread bytes only for a stream that asks.
  Result<HangUp> wait_for_hang_up(HangUp extent) override {
    return desc().retry(Lane::watch, [&]() -> Result<HangUp> {
      POLDER_TRY_ASSIGN(const std::size_t directions, host::to_count(host::hang_up(id())));
      if (directions == 2) return HangUp::both;
      if (directions == 1 && extent == HangUp::input) return HangUp::input;
      return fail(Errc::would_block);
    });
  }

  Result<std::size_t> write(std::span<const Bytes> pieces) override {
    return desc().retry(Lane::write, [&]() -> Result<std::size_t> {
      std::size_t total = 0;
      for (const Bytes piece : pieces) {
        Result<std::size_t> count =
            host::to_count(host::write(id(), piece.data(), std::min(piece.size(), largest_transfer)));
        if (!count && total == 0) return count;
        total += count.value_or(0);
        if (count != piece.size()) break;
      }
      return total;
    });
  }

  Result<> close_write() override {
    // A connection that the peer has reset has no direction left to end.
    Result<> ended = host::to_result(host::shutdown(id()));
    return ended || ended.error() == Errc::connection_reset ? Result<>() : ended;
  }

  Result<> set_option(SocketOption option, int value) override {
    if (option == SocketOption::no_delay) return host::to_result(host::set_no_delay(id(), value));
    if (option == SocketOption::keep_alive_seconds) return host::to_result(host::set_keep_alive(id(), value));
    return HostHandle::set_option(option, value);
  }

  void arrange_reset() override { resets_ = true; }
  [[nodiscard]] bool can_reset() const override { return is_connection_; }
  void release() override { host::close(id(), resets_); }

 private:
  bool is_connection_ = false;
  bool resets_ = false;
};

class Listener final : public HostHandle<ListenerHandle> {
 public:
  using HostHandle::HostHandle;

  Result<Owned<StreamHandle>> accept() override {
    return desc().retry(Lane::read, [&]() -> Result<Owned<StreamHandle>> {
      auto client = take_handle<ByteStream>(network(), host::accept(id()));
      if (client) (*client)->start_connection();
      if (client || client.error() == Errc::would_block) return client;
      // The host's listener fails only when it has lost its bridge, and then for good.
      return fail(Errc::not_connected, client.error().message());
    });
  }
};

class EventLoopPoller final : public Poller {
 public:
  void poll(Duration timeout, WakeList& woken) override {
    if (timeout == Duration() && platform::now() < slice_end_) return;
    platform::return_to_event_loop(timeout);
    slice_end_ = platform::now() + time_slice;

    for (std::size_t count = events_.size(); count == events_.size();) {
      count = host::take_events(events_.data(), events_.size());
      for (const auto& [desc, mask] : std::span(events_).first(count)) {
        desc->notify({.read = (mask & host::Event::readable) != 0,
                      .write = (mask & host::Event::writable) != 0,
                      .watch = (mask & host::Event::hung_up) != 0},
                     woken);
      }
    }
  }

  /// Only a call from JavaScript can run during a poll, and the host ends the poll after each.
  void wake() override {}

  /// Lets the last frames leave, in case `main` goes on to compute. At exit, the host waits for their delivery.
  void finish() override { platform::return_to_event_loop(Duration()); }

 private:
  Time slice_end_ = platform::now() + time_slice;
  std::array<host::Event, 256> events_{};
};

class BrowserNetwork final : public Network {
 public:
  Poller& poller(std::size_t /*processor*/) override { return poller_; }

  Result<Owned<ListenerHandle>> listen(const Address& address, const ListenOptions& options) override {
    POLDER_TRY_ASSIGN(const std::string ip, ip_of(address));
    return open_handle<Listener>(
        *this, host::listen(ip.data(), ip.size(), address.port(), std::clamp(options.backlog, 1U, longest_backlog)));
  }

  Result<Owned<StreamHandle>> dial(const Address& address, const DialOptions& options) override {
    if (options.local_address) return fail(Errc::not_supported, "the bridge chooses the local address");
    POLDER_TRY_ASSIGN(const std::string ip, ip_of(address));
    POLDER_TRY_ASSIGN(auto handle, open_handle<ByteStream>(*this, host::dial(ip.data(), ip.size(), address.port())));
    handle->start_connection();
    return handle;
  }

  // The bridge looks up both families at once, and the caller keeps the one that it asked for.
  Result<std::vector<Address>> resolve(const std::string& name, Family /*family*/) override {
    POLDER_TRY_ASSIGN(const auto lookup,
                      take_handle<HostHandle<Handle>>(*this, host::resolve(name.data(), name.size())));
    return lookup->desc().retry(Lane::read, [&] { return to_addresses(host::resolve_result(lookup->id())); });
  }

  Result<Owned<StreamHandle>> open_standard_input() override {
    return take_handle<ByteStream>(*this, host::open_input());
  }

 private:
  static Result<std::string> ip_of(const Address& address) {
    if (address.scope() != 0) return fail(Errc::not_supported, "the bridge does not support IPv6 zones");
    return address.host();
  }

  EventLoopPoller poller_;
};

}  // namespace

Result<std::shared_ptr<Network>> make_network(std::size_t /*processors*/) { return std::make_shared<BrowserNetwork>(); }

}  // namespace detail

}  // namespace polder
