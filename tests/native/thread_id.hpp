#pragma once

#include <thread>

#include "runtime/base/compiler.hpp"

namespace polder::testing {

/// Asks again each time, which the standard call need not.
POLDER_NOINLINE inline std::thread::id this_thread_id() {
  POLDER_OPAQUE();
  return std::this_thread::get_id();
}

}  // namespace polder::testing
