#pragma once

#include <cstdint>
#include <polder/error.hpp>

namespace polder::detail {

/// Room in the kernel for bytes on their way from one descriptor to another. Neither call waits: they fail with
/// `would_block`.
class KernelBuffer {
 public:
  KernelBuffer() = default;
  KernelBuffer(const KernelBuffer&) = delete;
  KernelBuffer& operator=(const KernelBuffer&) = delete;
  virtual ~KernelBuffer() = default;

  /// While it is empty. Zero and `would_block` prove nothing, since Linux also gives them at urgent data.
  virtual Result<std::size_t> fill_from(std::intptr_t descriptor) = 0;
  virtual Result<std::size_t> drain_to(std::intptr_t descriptor, std::size_t count) = 0;
};

}  // namespace polder::detail
