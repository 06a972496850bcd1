// Counts what the instrumented runtime does to shared memory, with a model of caches that never evict.
#pragma once

#include <cstdint>

namespace polder::interleavings {

struct Traffic {
  std::uint64_t locks = 0;
  /// Reads of a cache line that another thread has written since this one had it, and writes to one that another has.
  std::uint64_t line_transfers = 0;
};

/// While this is set, it is counted into.
inline Traffic* traffic = nullptr;

void note_access(const volatile void* address, bool writes_it);

}  // namespace polder::interleavings
