#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <polder/address.hpp>
#include <polder/detail/access.hpp>
#include <polder/detail/owned_handle.hpp>
#include <polder/stream.hpp>
#include <string>

namespace polder {

struct Datagram {
  std::size_t size = 0;  ///< How much of the buffer was filled.
  Address sender;
  bool truncated = false;  ///< The buffer was too small, and the rest is gone.
};

/// A place in `receive_batch`. The caller sets `buffer`.
struct IncomingDatagram : Datagram {
  std::span<std::byte> buffer;

  [[nodiscard]] Bytes bytes() const { return buffer.first(size); }
};

struct OutgoingDatagram {
  Bytes bytes;
  /// Without one, it goes where `send` would take it.
  std::optional<Address> receiver{};
};

/// A UDP socket. Deadlines, cancellation and closing work as on a `Stream`.
class UdpSocket {
 public:
  /// Parks until a datagram arrives. 65,535 bytes hold any.
  [[nodiscard]] Result<Datagram> receive_from(std::span<std::byte> into);

  /// Sends one datagram. Fails with `too_large` if it cannot be one. Not for a socket from `dial_udp`.
  [[nodiscard]] Result<> send_to(Bytes datagram, const Address& receiver);
  /// The same to the peer of `dial_udp`, or to the group of `join_multicast`.
  [[nodiscard]] Result<> send(Bytes datagram);

  /// Parks until a datagram arrives, and returns how many of `batch` it has filled. On Linux and FreeBSD one system
  /// call takes up to 32 that are waiting. Elsewhere it takes one.
  [[nodiscard]] Result<std::size_t> receive_batch(std::span<IncomingDatagram> batch);
  /// Sends them all in order, 32 to a system call on Linux and FreeBSD. It stops at the first that fails, and
  /// `Error::transferred` then counts the datagrams before that one.
  [[nodiscard]] Result<> send_batch(std::span<const OutgoingDatagram> batch);

  /// As on `HostStream`.
  [[nodiscard]] Result<std::intptr_t> native_handle() const;
  [[nodiscard]] const Address& address() const { return address_; }

  void set_read_deadline(Deadline deadline);
  void set_write_deadline(Deadline deadline);
  void close();

 private:
  friend struct detail::Access;

  UdpSocket(detail::Owned<detail::DatagramHandle> handle, const Address& address, bool is_connected = false,
            const std::optional<Address>& group = {})
      : handle_(std::move(handle)), address_(address), is_connected_(is_connected), group_(group) {}

  [[nodiscard]] Result<> send_one(Bytes datagram, const std::optional<Address>& receiver);
  [[nodiscard]] Result<std::optional<Address>> target_for(const std::optional<Address>& receiver) const;

  detail::Owned<detail::DatagramHandle> handle_;
  Address address_;
  bool is_connected_;
  std::optional<Address> group_;
};

/// Binds `HOST:PORT`, which is read as `listen` reads it. Needs `Capability::udp`.
[[nodiscard]] Result<UdpSocket> bind_udp(std::string_view host_and_port);

/// A socket that hears only from `HOST:PORT`, of which a name means its first address. If nobody listens there, a later
/// call may fail with `connection_refused`. Needs `Capability::udp`.
[[nodiscard]] Result<UdpSocket> dial_udp(std::string_view host_and_port);

struct MulticastOptions {
  /// The name of the network interface, such as `eth0`. Without it, the system chooses.
  std::string interface_name{};
  /// How many routers' hops what it sends may make. Zero keeps it on this machine, and one on the link.
  std::uint8_t hops = 1;
  /// Whether the group's members on this machine, this one too, hear what it sends. Windows decides that for the
  /// receiver instead: there it is whether this member hears what is sent on this machine.
  bool loops_back = true;
};

/// A member of the group `IP:PORT` until it is closed. Others may share the port. Needs `Capability::multicast`.
[[nodiscard]] Result<UdpSocket> join_multicast(std::string_view group_and_port, const MulticastOptions& options = {});

}  // namespace polder
