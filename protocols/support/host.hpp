// What the protocols need from the host, beyond the runtime's public API.
#pragma once

#include <polder/stream.hpp>
#include <string>
#include <vector>

namespace polder::support {

/// Fills `into` from the host's secure generator, and says whether that worked.
[[nodiscard]] bool fill_with_entropy(std::span<std::byte> into);

/// Where the host's trusted roots may be, as PEM, the likeliest first.
[[nodiscard]] std::span<const std::string_view> root_bundle_paths();

/// The trusted roots as DER, on a host that keeps them in a store instead.
[[nodiscard]] std::vector<std::string> roots_in_store();

}  // namespace polder::support
