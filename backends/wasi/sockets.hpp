// What the sockets of WASI 0.2 and 0.3 share.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <polder/address.hpp>
#include <polder/byte_buffer.hpp>

namespace polder::wasi {

inline constexpr const char* network_denied =
    "the host denied it; to grant the network, pass -S inherit-network to wasmtime";

inline Error lookup_denied() {
  return Error(Errc::permission_denied, "the host looks up no names; pass -S allow-ip-name-lookup to wasmtime");
}

/// For the calls that make a socket.
inline Error name_the_limit(const Error& error) {
  if (error != Errc::io_error) return error;
  return Error(Errc::limit_reached, "the host can open no more sockets; raise its ulimit -n");
}

using Ipv6 = std::array<std::uint8_t, 16>;

/// An IPv6 address is eight numbers to the host, and bytes in the network's order to Polder.
template <class To, class From>
To swap_pairs(const From& from) {
  auto groups = std::bit_cast<std::array<std::uint16_t, 8>>(from);
  for (std::uint16_t& group : groups) group = std::byteswap(group);
  return std::bit_cast<To>(groups);
}

template <class To>
To to_groups(const Address& address) {
  Ipv6 bytes{};
  std::ranges::copy(address.ip(), bytes.begin());
  return swap_pairs<To>(bytes);
}

/// The bytes for one write: the first piece, or up to `most` bytes of several, copied to `joined`. Nagle's algorithm
/// is on, so a second write would wait for the peer's delayed ACK.
inline Bytes gather(std::span<const Bytes> pieces, std::size_t most, ByteBuffer& joined) {
  if (pieces.size() == 1 || pieces.front().size() >= most) return pieces.front();
  std::size_t size = 0;
  for (const Bytes piece : pieces) size = std::min(size + piece.size(), most);
  joined.prepare(size);
  for (const Bytes piece : pieces) joined.append(piece.first(std::min(piece.size(), size - joined.size())));
  return joined.bytes();
}

}  // namespace polder::wasi
