#pragma once

#include <string_view>
#include <vector>

#include "runtime/io/network.hpp"
#include "runtime/net/endpoint.hpp"

namespace polder::detail {

/// The named endpoint's addresses of one family, with its port. There is at least one. Call from a fiber.
Result<std::vector<Address>> look_up(const Endpoint& endpoint, Family family);

/// Where to reach `address`: an unspecified one, as a wildcard listener has, stands for this machine.
Address reachable(const Address& address);

/// Of two failed lookups of one name, the error that says more.
Error more_telling(const Error& first, const Error& second);

/// The address to bind for `HOST:PORT`. With no host it is `[::]`, which takes IPv4 clients too, or
/// `0.0.0.0` where it would not.
Result<Address> address_to_bind(const Network& network, std::string_view host_and_port);

/// Calls `bind(address)`, and gives the handle with the address that it really has.
template <class Bind>
auto bind_to(const Network& network, std::string_view host_and_port, Bind bind)
    -> Result<std::pair<ValueOf<Bind&, Address&>, Address>> {
  POLDER_TRY_ASSIGN(Address address, address_to_bind(network, host_and_port));
  auto handle = bind(address);
  // A machine without IPv6 still has "every interface".
  if (!handle && handle.error() == Errc::not_supported && parse_endpoint(host_and_port)->is_wildcard()) {
    address = Address().with_port(address.port());
    handle = bind(address);
  }
  if (!handle) return fail(std::move(handle).error());
  address = (*handle)->local_address().value_or(address);
  (*handle)->peer = address;  // It has no peer, so errors name this address.
  return std::pair(*std::move(handle), address);
}

}  // namespace polder::detail
