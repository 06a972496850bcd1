#pragma once

#include <cstdint>
#include <optional>
#include <polder/address.hpp>
#include <string>
#include <string_view>

namespace polder::detail {

/// What `HOST:PORT` says: an address, a name, or (with neither) no host at all.
struct Endpoint {
  std::optional<Address> address;
  std::string name;  // In lower case.
  std::uint16_t port = 0;

  [[nodiscard]] bool is_wildcard() const { return !address && name.empty(); }
};

/// Fails with `invalid_argument`, and says what is wrong.
Result<Endpoint> parse_endpoint(std::string_view text);

}  // namespace polder::detail
