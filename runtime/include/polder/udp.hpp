#pragma once

#include <cstddef>
#include <polder/address.hpp>
#include <polder/detail/access.hpp>
#include <polder/detail/owned_handle.hpp>
#include <polder/stream.hpp>

namespace polder {

struct Datagram {
  std::size_t size = 0;  ///< How much of the buffer was filled.
  Address sender;
  bool truncated = false;  ///< The buffer was too small, and the rest is gone.
};

/// A UDP socket. Deadlines, cancellation and closing work as on a `Stream`.
class UdpSocket {
 public:
  /// Parks until a datagram arrives. 65,535 bytes hold any.
  [[nodiscard]] Result<Datagram> receive_from(std::span<std::byte> into);

  /// Sends one datagram. Fails with `too_large` if it cannot be one.
  [[nodiscard]] Result<> send_to(Bytes datagram, const Address& receiver);

  [[nodiscard]] const Address& address() const { return address_; }

  void set_read_deadline(Deadline deadline);
  void set_write_deadline(Deadline deadline);
  void close();

 private:
  friend struct detail::Access;

  UdpSocket(detail::OwnedHandle handle, const Address& address) : handle_(std::move(handle)), address_(address) {}

  detail::OwnedHandle handle_;
  Address address_;
};

/// Binds `HOST:PORT`, which is read as `listen` reads it. Needs `Capability::udp`.
[[nodiscard]] Result<UdpSocket> bind_udp(std::string_view host_and_port);

}  // namespace polder
