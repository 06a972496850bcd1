#pragma once

#include <array>
#include <cstdint>
#include <polder/error.hpp>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace polder {

enum class Family : std::uint8_t { ipv4, ipv6 };

/// An IP address and a port. The default is `0.0.0.0:0`.
class Address {
 public:
  Address() = default;
  Address(const std::array<std::uint8_t, 4>& ip, std::uint16_t port);
  /// An IPv4-mapped address becomes the IPv4 address that it stands for.
  Address(const std::array<std::uint8_t, 16>& ip, std::uint16_t port, std::uint32_t scope = 0);

  /// Reads `127.0.0.1:80`, `[::1]:https`, `[fe80::1%2]:80` or, natively, `[fe80::1%eth0]:80`. Fails with
  /// `invalid_argument`.
  [[nodiscard]] static Result<Address> parse(std::string_view text);

  [[nodiscard]] Family family() const { return family_; }
  /// 4 or 16 bytes, in network order.
  [[nodiscard]] std::span<const std::uint8_t> ip() const {
    return std::span(ip_).first(family_ == Family::ipv4 ? 4 : 16);
  }
  [[nodiscard]] std::uint16_t port() const { return port_; }
  /// The interface index of a link-local IPv6 address, or zero.
  [[nodiscard]] std::uint32_t scope() const { return scope_; }

  [[nodiscard]] Address with_port(std::uint16_t port) const;

  /// The IP address alone, written as RFC 5952 says.
  [[nodiscard]] std::string host() const;
  /// The form that `parse` reads.
  [[nodiscard]] std::string to_string() const;

  friend bool operator==(const Address&, const Address&) = default;

 private:
  std::array<std::uint8_t, 16> ip_{};
  std::uint32_t scope_ = 0;
  std::uint16_t port_ = 0;
  Family family_ = Family::ipv4;
};

/// The addresses for `HOST:PORT`, IPv4 first. Parks while a name is looked up, and can be cancelled.
/// `localhost` is always the loopback addresses. Fails with `name_not_found`.
[[nodiscard]] Result<std::vector<Address>> resolve(std::string_view host_and_port);

}  // namespace polder

template <>
struct std::hash<polder::Address> {
  std::size_t operator()(const polder::Address& address) const noexcept {
    const std::string_view ip(reinterpret_cast<const char*>(address.ip().data()), address.ip().size());
    return std::hash<std::string_view>()(ip) * 65537 + address.port();
  }
};
