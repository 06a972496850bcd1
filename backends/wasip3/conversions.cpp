#include "backends/wasip3/conversions.hpp"

#include <array>
#include <bit>

namespace polder::wasi {

namespace {

// In the order of `error-code`.
constexpr std::array meanings{Errc::permission_denied,     Errc::not_supported,  Errc::invalid_argument,
                              Errc::out_of_memory,         Errc::timed_out,      Errc::not_connected,
                              Errc::address_not_available, Errc::address_in_use, Errc::host_unreachable,
                              Errc::connection_refused,    Errc::broken_pipe,    Errc::connection_reset,
                              Errc::connection_aborted,    Errc::too_large,      Errc::io_error};

using Ipv4 = std::array<std::uint8_t, 4>;
}  // namespace

Error to_error(sockets_error_code_t code) {
  if (code.tag == SOCKETS_ERROR_CODE_ACCESS_DENIED) return Error(Errc::permission_denied, network_denied);
  const bool has_words = code.tag == SOCKETS_ERROR_CODE_OTHER && code.val.other.is_some;
  Error error(meanings[code.tag], has_words ? to_view(code.val.other.val) : "");
  sockets_error_code_free(&code);
  return error;
}

Address to_address(const sockets_ip_address_t& ip) {
  if (ip.tag == SOCKETS_IP_ADDRESS_IPV4) return {std::bit_cast<Ipv4>(ip.val.ipv4), 0};
  return {swap_pairs<Ipv6>(ip.val.ipv6), 0};
}

Address to_address(const sockets_ip_socket_address_t& address) {
  if (address.tag == SOCKETS_IP_SOCKET_ADDRESS_IPV4)
    return {std::bit_cast<Ipv4>(address.val.ipv4.address), address.val.ipv4.port};
  return {swap_pairs<Ipv6>(address.val.ipv6.address), address.val.ipv6.port, address.val.ipv6.scope_id};
}

sockets_ip_socket_address_t from_address(const Address& address) {
  const auto ip = address.ip();
  if (address.family() == Family::ipv4)
    return {SOCKETS_IP_SOCKET_ADDRESS_IPV4, {.ipv4 = {address.port(), {ip[0], ip[1], ip[2], ip[3]}}}};
  return {SOCKETS_IP_SOCKET_ADDRESS_IPV6,
          {.ipv6 = {address.port(), 0, to_groups<sockets_ipv6_address_t>(address), address.scope()}}};
}

}  // namespace polder::wasi
