// Socket addresses, and `getaddrinfo` on Polder's `resolve`.
#include <netdb.h>

#include <algorithm>
#include <cstring>
#include <polder/allocating.hpp>
#include <string>

#include "posix/libc.hpp"
#include "posix/wasm/descriptors/socket.hpp"
#include "posix/wasm/services.hpp"
#include "runtime/base/text.hpp"

namespace polder::detail::posix {

namespace {

struct Found : addrinfo {
  sockaddr_in6 address{};
  std::string name;
};

int family_of(const Address& address) { return address.family() == Family::ipv4 ? AF_INET : AF_INET6; }

Result<std::vector<Address>> addresses_of(const char* host, int flags) {
  if (!host) {
    const bool is_passive = flags & AI_PASSIVE;
    return std::vector{*Address::parse(is_passive ? "0.0.0.0:0" : "127.0.0.1:0"),
                       *Address::parse(is_passive ? "[::]:0" : "[::1]:0")};
  }
  const std::string name(host);
  const std::string endpoint = name.contains(':') ? "[" + name + "]:0" : name + ":0";
  if (const Result<Address> numeric = Address::parse(endpoint)) return std::vector{*numeric};
  if (flags & AI_NUMERICHOST) return fail(Errc::name_not_found);
  return resolve(endpoint);
}

int status_for(const Error& error) {
  if (error == Errc::name_not_found || error == Errc::invalid_argument) return EAI_NONAME;
  if (error == Errc::out_of_memory) return EAI_MEMORY;
  if (error == Errc::permission_denied || error == Errc::not_supported) return EAI_FAIL;
  if (error != Errc::cancelled) return EAI_AGAIN;
  errno = errno_for(error);
  return EAI_SYSTEM;
}

int look_up(const char* host, const char* service, const addrinfo& hints, addrinfo** end) {
  if (!host && !service) return EAI_NONAME;
  if (hints.ai_family != AF_UNSPEC && hints.ai_family != AF_INET && hints.ai_family != AF_INET6) return EAI_FAMILY;
  if (hints.ai_socktype != 0 && hints.ai_socktype != SOCK_STREAM && hints.ai_socktype != SOCK_DGRAM)
    return EAI_SOCKTYPE;
  std::optional<std::uint16_t> port = service && *service ? parse_number<std::uint16_t>(service) : 0;
  if (!port && (hints.ai_flags & AI_NUMERICSERV)) return EAI_NONAME;
  if (const Service* known = port ? nullptr : find_service(service)) port = known->port;
  if (!port) return EAI_SERVICE;
  const Result<std::vector<Address>> addresses = addresses_of(host, hints.ai_flags);
  if (!addresses) return status_for(addresses.error());
  int status = EAI_NONAME;
  for (const Address& address : *addresses) {
    const bool is_mapped = hints.ai_family == AF_INET6 && (hints.ai_flags & AI_V4MAPPED) && host;
    if (hints.ai_family != AF_UNSPEC && hints.ai_family != family_of(address) && !is_mapped) continue;
    for (const int type : {SOCK_STREAM, SOCK_DGRAM}) {
      if (hints.ai_socktype != 0 && hints.ai_socktype != type) continue;
      auto* found = new Found{};
      *std::exchange(end, &found->ai_next) = found;
      found->ai_family = is_mapped ? AF_INET6 : family_of(address);
      found->ai_socktype = type;
      found->ai_protocol = type == SOCK_STREAM ? IPPROTO_TCP : IPPROTO_UDP;
      found->ai_addr = reinterpret_cast<sockaddr*>(&found->address);
      found->ai_addrlen = sizeof found->address;
      store_address(address.with_port(*port), found->ai_family, found->ai_addr, &found->ai_addrlen);
      if (host && (hints.ai_flags & AI_CANONNAME)) found->ai_canonname = found->name.assign(host).data();
      status = 0;
    }
  }
  return status;
}

bool store_text(const std::string& text, char* into, socklen_t size) {
  if (!into || size == 0) return true;
  if (text.size() < size) std::memcpy(into, text.c_str(), text.size() + 1);
  return text.size() < size;
}

}  // namespace

std::optional<Address> address_from(const sockaddr* address, socklen_t size) {
  if (address && size >= sizeof(sockaddr_in) && address->sa_family == AF_INET) {
    const auto& given = *reinterpret_cast<const sockaddr_in*>(address);
    return Address(std::bit_cast<std::array<std::uint8_t, 4>>(given.sin_addr), ntohs(given.sin_port));
  }
  if (address && size >= sizeof(sockaddr_in6) && address->sa_family == AF_INET6) {
    const auto& given = *reinterpret_cast<const sockaddr_in6*>(address);
    return Address(std::bit_cast<std::array<std::uint8_t, 16>>(given.sin6_addr), ntohs(given.sin6_port),
                   given.sin6_scope_id);
  }
  return std::nullopt;
}

void store_address(const Address& address, int family, sockaddr* into, socklen_t* size) {
  if (!into) return;
  const auto store = [&](const auto& whole) {
    std::memcpy(into, &whole, std::min<std::size_t>(std::exchange(*size, socklen_t{sizeof whole}), sizeof whole));
  };
  if (family == AF_UNIX) return store(sa_family_t{AF_UNIX});  // It has no name.
  const std::span ip = address.ip();
  if (family == AF_INET && family_of(address) == AF_INET) {
    sockaddr_in whole{.sin_family = AF_INET, .sin_port = htons(address.port())};
    std::memcpy(&whole.sin_addr, ip.data(), ip.size());
    return store(whole);
  }
  sockaddr_in6 whole{.sin6_family = AF_INET6, .sin6_port = htons(address.port()), .sin6_scope_id = address.scope()};
  whole.sin6_addr.s6_addr[10] = whole.sin6_addr.s6_addr[11] = 0xff;  // These stay if it maps an IPv4 address.
  std::ranges::copy_backward(ip, std::end(whole.sin6_addr.s6_addr));
  store(whole);
}

extern "C" {

void freeaddrinfo(addrinfo* list) {
  while (list) delete static_cast<Found*>(std::exchange(list, list->ai_next));
}

int getaddrinfo(const char* host, const char* service, const addrinfo* hints, addrinfo** found) {
  *found = nullptr;
  const int status = allocating([&]() -> Result<int> {
                       return look_up(host, service, hints ? *hints : addrinfo{}, found);
                     }).value_or(EAI_MEMORY);
  if (status != 0) freeaddrinfo(std::exchange(*found, nullptr));
  return status;
}

hostent* gethostbyname(const char* name) {
  struct Entry {
    hostent host;
    std::array<char, 256> name;
    std::array<in_addr, 16> addresses;
    std::array<char*, 17> pointers;
  };
  static constinit Entry entry{};
  const addrinfo hints{.ai_family = AF_INET, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int status = getaddrinfo(name, nullptr, &hints, &found)) {
    h_errno = status == EAI_NONAME ? HOST_NOT_FOUND : status == EAI_AGAIN ? TRY_AGAIN : NO_RECOVERY;
    return nullptr;
  }
  entry = {.host = {entry.name.data(), &entry.pointers.back(), AF_INET, sizeof(in_addr), entry.pointers.data()}};
  std::string_view(name).copy(entry.name.data(), entry.name.size() - 1);
  std::size_t count = 0;
  for (const addrinfo* each = found; each && count < entry.addresses.size(); each = each->ai_next, ++count) {
    entry.addresses[count] = reinterpret_cast<const sockaddr_in*>(each->ai_addr)->sin_addr;
    entry.pointers[count] = reinterpret_cast<char*>(&entry.addresses[count]);
  }
  freeaddrinfo(found);
  return &entry.host;
}

// No host looks up the name of an address.
hostent* gethostbyaddr(const void* /*address*/, socklen_t /*size*/, int /*family*/) {
  h_errno = HOST_NOT_FOUND;
  return nullptr;
}

int getnameinfo(const sockaddr* given, socklen_t size, char* host, socklen_t host_size, char* service,
                socklen_t service_size, int flags) {
  const std::optional<Address> address = address_from(given, size);
  if (!address) return EAI_FAMILY;
  if (flags & NI_NAMEREQD) return EAI_NONAME;
  const auto store_both = [&]() -> Result<int> {
    const bool fits = store_text(address->host(), host, host_size) &&
                      store_text(std::to_string(address->port()), service, service_size);
    return fits ? 0 : EAI_OVERFLOW;
  };
  return allocating(store_both).value_or(EAI_MEMORY);
}
}

}  // namespace polder::detail::posix
