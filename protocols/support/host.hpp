// What the protocols need from the host, beyond the runtime's public API.
#pragma once

#include <mutex>
#include <polder/stream.hpp>
#include <string>
#include <vector>

namespace polder::support {

/// For a few steps that cannot park, in code that must not, such as another library's callback.
#ifdef __wasm__
struct ThreadMutex {
  void lock() {}
  void unlock() {}
};
#else
using ThreadMutex = std::mutex;
#endif

/// Whether the CPU has instructions for AES-GCM, which make it quick and its time constant.
[[nodiscard]] bool has_aes_instructions();

/// Whether the host's sockets lack `TCP_NODELAY`. A small write that follows another then waits for the peer's
/// acknowledgement, which may take 40 ms. In a simulation they never do, so that a seed runs alike on every target.
[[nodiscard]] bool delays_small_writes();

/// For a caller that is about to allocate a block of this size, and will again and again. glibc would give each back to
/// the kernel once a few are free, and then fault every page in anew.
void expect_blocks_of(std::size_t size);

/// Fills `into` from the host's secure generator, and says whether that worked.
[[nodiscard]] bool fill_with_entropy(std::span<std::byte> into);

/// The paths of all that is in the folders of a list like `PATH`. It skips a folder that cannot be read, and may block.
[[nodiscard]] std::vector<std::string> paths_in_folders(std::string_view folders);

}  // namespace polder::support
