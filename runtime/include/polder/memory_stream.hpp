#pragma once

#include <cstddef>
#include <memory>
#include <polder/stream.hpp>
#include <utility>

namespace polder {

/// Two streams joined in memory, which work on every target. Each direction holds up to `capacity`
/// bytes (at least one) before its writer parks.
[[nodiscard]] std::pair<std::unique_ptr<Stream>, std::unique_ptr<Stream>> memory_stream_pair(
    std::size_t capacity = std::size_t{64} * 1024);

}  // namespace polder
