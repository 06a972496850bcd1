#pragma once

#include <cstdint>

namespace polder::detail {

/// The variable by which `polder-run` offers signals to a host that has none, or null.
/// `tools/wasm/signal-relay.mjs` has the protocol.
const char* signal_relay();

/// As one of a relayed watch's signals: it gets the others only while no other watch does.
inline constexpr std::uint8_t unless_watched = 7;

}  // namespace polder::detail
