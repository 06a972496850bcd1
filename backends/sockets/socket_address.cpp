#include "backends/sockets/socket_address.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <memory>

#include "runtime/io/network.hpp"

namespace polder::detail {

namespace {

Error lookup_error(int status) {
  if (status == EAI_NONAME) return Error(Errc::name_not_found);
#ifdef EAI_NODATA
  if (status == EAI_NODATA) return Error(Errc::name_not_found);
#endif
#ifdef EAI_ADDRFAMILY
  if (status == EAI_ADDRFAMILY) return Error(Errc::name_not_found);
#endif
#ifdef _WIN32
  if (status == WSANO_DATA) return Error(Errc::name_not_found);
  const std::string reason = std::system_category().message(status);  // `gai_strerror` is not thread-safe there.
#else
  if (status == EAI_SYSTEM) return Error(static_cast<std::errc>(errno));
  const std::string reason = gai_strerror(status);
#endif
  return Error(status == EAI_MEMORY ? Errc::out_of_memory : Errc::io_error, "the name lookup failed: " + reason);
}

Result<std::vector<Address>> get_address_info(const std::string& name, Family family) {
  addrinfo hints{};
  hints.ai_family = to_domain(family);
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* first = nullptr;
  if (const int status = getaddrinfo(name.c_str(), nullptr, &hints, &first); status != 0)
    return fail(lookup_error(status));
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> list(first, freeaddrinfo);

  std::vector<Address> addresses;
  for (const addrinfo* entry = first; entry; entry = entry->ai_next) {
    const auto address = SocketAddress::to_address(entry->ai_addr, entry->ai_addrlen);
    if (address && std::ranges::find(addresses, *address) == addresses.end()) addresses.push_back(*address);
  }
  return addresses;
}

}  // namespace

SocketAddress::SocketAddress(const Address& address, Family socket_family) {
  if (address.family() == Family::ipv4 && socket_family == Family::ipv4) {
    sockaddr_in ipv4{};
    ipv4.sin_family = AF_INET;
    ipv4.sin_port = htons(address.port());
    std::memcpy(&ipv4.sin_addr, address.ip().data(), sizeof ipv4.sin_addr);
    std::memcpy(&storage_, &ipv4, sizeof ipv4);
    size = sizeof ipv4;
    return;
  }
  std::array<std::uint8_t, 16> ip{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};
  std::ranges::copy(address.ip(), std::span(ip).last(address.ip().size()).begin());
  storage_.sin6_family = AF_INET6;
  storage_.sin6_port = htons(address.port());
  storage_.sin6_scope_id = address.scope();
  std::memcpy(&storage_.sin6_addr, ip.data(), ip.size());
}

std::optional<Address> SocketAddress::to_address(const sockaddr* raw, std::size_t size) {
  sockaddr_in6 ipv6{};
  std::memcpy(&ipv6, raw, std::min(size, sizeof ipv6));
  if (ipv6.sin6_family == AF_INET6) {
    std::array<std::uint8_t, 16> ip{};
    std::memcpy(ip.data(), &ipv6.sin6_addr, ip.size());
    return Address(ip, ntohs(ipv6.sin6_port), ipv6.sin6_scope_id);
  }
  if (ipv6.sin6_family != AF_INET) return std::nullopt;
  sockaddr_in ipv4{};
  std::memcpy(&ipv4, &ipv6, sizeof ipv4);
  std::array<std::uint8_t, 4> ip{};
  std::memcpy(ip.data(), &ipv4.sin_addr, ip.size());
  return Address(ip, ntohs(ipv4.sin_port));
}

Result<std::vector<Address>> resolve_with_system(const std::string& name, Family family) {
  return run_blocking_lookup([name, family] { return get_address_info(name, family); });
}

}  // namespace polder::detail
