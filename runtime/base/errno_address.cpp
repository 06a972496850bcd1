// The one file that sees the C library's own `errno`. It stays out of the unity build. See `polder/detail/errno.hpp`.
#include <cerrno>

#include "runtime/base/compiler.hpp"

extern "C" POLDER_NOINLINE int* polder_errno_address() noexcept {
  POLDER_OPAQUE();
  return &errno;
}
