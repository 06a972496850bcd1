#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <polder/address.hpp>
#include <polder/detail/access.hpp>
#include <polder/host_stream.hpp>
#include <polder/listener.hpp>
#include <string_view>

namespace polder {

/// A TCP connection. Where the host has the options, it starts with Nagle's algorithm off, and probes
/// a peer that has been silent for a minute, so that one that vanished is noticed.
class TcpStream final : public HostStream {
 public:
  TcpStream() = default;

  /// These need `Capability::addresses`.
  [[nodiscard]] Result<Address> local_address() const;
  [[nodiscard]] Result<Address> peer_address() const override;

  /// Needs `Capability::no_delay`.
  [[nodiscard]] Result<> set_no_delay(bool enabled);
  /// How long a silence lasts before the first probe: one second to nine hours, or `forever()` for no
  /// probes. Needs `Capability::keep_alive`.
  [[nodiscard]] Result<> set_keep_alive(Duration idle);
  /// These need `Capability::buffer_sizes`. The host may round the size.
  [[nodiscard]] Result<> set_receive_buffer_size(std::size_t bytes);
  [[nodiscard]] Result<> set_send_buffer_size(std::size_t bytes);

 private:
  friend struct detail::Access;

  explicit TcpStream(detail::Owned<detail::StreamHandle> handle) : HostStream(std::move(handle)) {}
};

class TcpListener final : public HostListener {
 public:
  /// Parks until a client connects. Fails with `closed`, `cancelled`, `timed_out` or `limit_reached`.
  [[nodiscard]] Result<TcpStream> accept();
  [[nodiscard]] Result<std::unique_ptr<Stream>> accept_stream() override;

  /// Where it listens, with the real port if 0 was asked for. Without `Capability::addresses` it is
  /// only the address that was asked for.
  [[nodiscard]] const Address& address() const { return address_; }

 private:
  friend struct detail::Access;

  TcpListener(detail::Owned<detail::ListenerHandle> handle, const Address& address)
      : HostListener(std::move(handle)), address_(address) {}

  Address address_;
};

struct ListenOptions {
  /// How many connections may wait for `accept`. The host may lower it.
  unsigned backlog = 65535;
  /// Lets several listeners share the port. Only Linux, macOS and FreeBSD can.
  bool reuse_port = false;
};

/// Listens on `HOST:PORT`. Port 0 picks a free one. An empty host or `*` means every interface, and a name
/// means its first address. On WASI preview 1 it takes the next listener that the host granted.
[[nodiscard]] Result<TcpListener> listen(std::string_view host_and_port, const ListenOptions& options = {});

struct DialOptions {
  /// The address to connect from. Port 0 picks a free one. The web has no such choice.
  std::optional<Address> local_address{};
  /// Gets each new socket before it connects, to set options. A failure ends that attempt. It may run in several fibers
  /// at once, and a simulation never calls it. Needs `Capability::foreign_descriptors`.
  std::function<Result<>(std::intptr_t socket)> before_connect{};
};

/// Connects to `HOST:PORT`. A name's IPv6 and IPv4 addresses race as RFC 8305 says. An empty host,
/// `0.0.0.0` and `[::]` mean this machine. Bound the wait with `with_timeout`. Needs `Capability::dial`.
[[nodiscard]] Result<TcpStream> dial(std::string_view host_and_port, const DialOptions& options = {});
[[nodiscard]] Result<TcpStream> dial(const Address& address, const DialOptions& options = {});

}  // namespace polder
