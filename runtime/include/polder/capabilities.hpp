#pragma once

#include <cstdint>
#include <polder/error.hpp>
#include <span>
#include <string_view>

namespace polder {

/// Hosts that differ in what they can do. `posix` is Linux, macOS and FreeBSD.
enum class Host : std::uint8_t { posix, windows, wasip1, wasip2, web, wasip3, wasihttp };

enum class Capability : std::uint8_t {
  dial,
  addresses,
  names,
  no_delay,
  keep_alive,
  buffer_sizes,
  udp,
  unix_sockets,
  pipes,
  standard_input,
  files,
  foreign_descriptors,
  signals,
  threads,
  multicast,
  processes,
};

struct CapabilityRow {
  Capability capability;
  std::string_view description;
  unsigned hosts;  ///< Bit `n` stands for the `Host` with value `n`.

  [[nodiscard]] constexpr bool holds_on(Host host) const { return (hosts >> static_cast<unsigned>(host) & 1U) != 0; }
};

/// What each host can do.
[[nodiscard]] std::span<const CapabilityRow> capability_table();

/// The host that this program was built for.
[[nodiscard]] Host this_host();

/// As the table says. On wasm, `polder-run` adds `signals`.
[[nodiscard]] bool supports(Capability capability);

/// A `not_supported` failure that says which targets have the capability.
[[nodiscard]] std::unexpected<Error> unsupported(Capability capability);

}  // namespace polder
