// Between WASI 0.3's values and Polder's.
#pragma once

#include <polder/address.hpp>
#include <tuple>
#include <type_traits>

#include "backends/waitables/waitable.hpp"
#include "backends/wasi/sockets.hpp"

namespace polder::wasi {

/// It frees what the code holds.
Error to_error(sockets_error_code_t code);

Address to_address(const sockets_ip_address_t& ip);
Address to_address(const sockets_ip_socket_address_t& address);
sockets_ip_socket_address_t from_address(const Address& address);

inline sockets_ip_address_family_t family_of(const Address& address) {
  return address.family() == Family::ipv6 ? SOCKETS_IP_ADDRESS_FAMILY_IPV6 : SOCKETS_IP_ADDRESS_FAMILY_IPV4;
}

/// A `result<T, error-code>` as a `Result`.
template <class Outcome>
auto to_result(const Outcome& outcome) {
  if constexpr (requires { outcome.val.ok; }) {
    return outcome.is_err ? fail(to_error(outcome.val.err)) : Result<decltype(outcome.val.ok)>(outcome.val.ok);
  } else {
    return outcome.is_err ? fail(to_error(outcome.val.err)) : Result<>();
  }
}

/// Calls a socket function, whose last parameter takes its outcome. Inlined, the call is direct, and so one that
/// Asyncify knows not to park.
template <class... Parameters, class... Arguments>
[[gnu::always_inline]] inline auto call(void (*function)(Parameters...), Arguments... arguments) {
  std::remove_pointer_t<std::tuple_element_t<sizeof...(Arguments), std::tuple<Parameters...>>> outcome{};
  function(arguments..., &outcome);
  return to_result(outcome);
}

}  // namespace polder::wasi
