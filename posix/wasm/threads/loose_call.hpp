#pragma once

#include <cstdint>

#include "wasm/intrinsics.hpp"

namespace polder::detail::posix {

using AnyFunction = void (*)();

template <class... Words>
std::intptr_t call_as(AnyFunction function, bool has_result, Words... words) {
  if (has_result) return reinterpret_cast<std::intptr_t (*)(Words...)>(function)(words...);
  reinterpret_cast<void (*)(Words...)>(function)(words...);
  return 0;
}

/// Passes as many of the arguments as the function has parameters. C programs often give the C library a callback of
/// another type than it asks for, such as `void* worker()`. That works natively, and on wasm the plain call traps.
[[gnu::noinline]] inline std::intptr_t call_by_signature(AnyFunction function, std::intptr_t first, void* second,
                                                         void* third) {
  const unsigned signature = polder_signature_of(function);
  const bool has_result = signature % 2 != 0;
  if (signature / 2 == 0) return call_as(function, has_result);
  if (signature / 2 == 1) return call_as(function, has_result, first);
  if (signature / 2 == 2) return call_as(function, has_result, first, second);
  return call_as(function, has_result, first, second, third);
}

inline void* call_loosely(auto* function, void* argument) {
  const std::intptr_t result = call_by_signature(reinterpret_cast<AnyFunction>(function),
                                                 reinterpret_cast<std::intptr_t>(argument), nullptr, nullptr);
  return reinterpret_cast<void*>(result);  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace polder::detail::posix
