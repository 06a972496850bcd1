// What every read and write of a host's stream has to note.
#pragma once

#include <algorithm>
#include <array>

#include "runtime/io/handle.hpp"

namespace polder::detail {

/// A large transfer costs budget by its size, so that a bulk stream's turn is no longer than another's.
inline int cost_of(std::size_t bytes) {
  constexpr std::size_t bytes_per_unit = std::size_t{8} * 1024;
  return static_cast<int>(std::min<std::size_t>(bytes / bytes_per_unit, 1024));
}

inline void note_breakage(StreamHandle& handle, const Error& error) {
  constexpr std::array breakages{Errc::connection_reset, Errc::connection_aborted, Errc::host_unreachable,
                                 Errc::network_unreachable};
  if (std::ranges::count(breakages, error.code()) != 0) handle.breakage.store(error.code());
}

}  // namespace polder::detail
