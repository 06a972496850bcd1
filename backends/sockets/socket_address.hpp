// Addresses and names as BSD sockets have them, which POSIX and Winsock share.
#pragma once

#ifdef _WIN32
#include <winsock2.h>
#include <ws2tcpip.h>
#else
#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>
#endif

#include <optional>
#include <polder/address.hpp>
#include <string>
#include <vector>

namespace polder::detail {

/// Room for an IPv4 or IPv6 socket address. A default one is ready for a call to fill in.
class SocketAddress {
 public:
  SocketAddress() = default;
  explicit SocketAddress(const Address& address) : SocketAddress(address, address.family()) {}
  /// For an IPv6 socket, an IPv4 address is written in its mapped form.
  SocketAddress(const Address& address, Family socket_family);

  /// Nothing if it is of another family.
  static std::optional<Address> to_address(const sockaddr* raw, std::size_t size);
  [[nodiscard]] std::optional<Address> to_address() const { return to_address(get(), static_cast<std::size_t>(size)); }

  [[nodiscard]] sockaddr* get() { return reinterpret_cast<sockaddr*>(&storage_); }
  [[nodiscard]] const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&storage_); }

  socklen_t size = sizeof(sockaddr_in6);

 private:
  sockaddr_in6 storage_{};
};

inline int to_domain(Family family) { return family == Family::ipv4 ? AF_INET : AF_INET6; }

/// `Network::resolve` through the system's resolver, off the workers.
Result<std::vector<Address>> resolve_with_system(const std::string& name, Family family);

}  // namespace polder::detail
