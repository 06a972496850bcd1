// What C++ cannot say. `prepare/intrinsics.mjs` puts instructions in the place of each call.
#pragma once

#include <cstddef>

#include "wasm/asyncify.hpp"

extern "C" {
/// From now on, a stack pointer below this calls `polder_on_stack_overflow`.
POLDER_IMPORT("polder_link", "set_stack_limit") void polder_set_stack_limit(const std::byte* lowest);
/// The counterpart of `__builtin_wasm_tls_base`.
POLDER_IMPORT("polder_link", "set_tls_base") void polder_set_tls_base(void* base);
/// The linker tells this only to a module with shared memory.
POLDER_IMPORT("polder_link", "tls_size") std::size_t polder_tls_size();
/// Twice the number of its parameters, of which at most three count, and one more if it has a result.
POLDER_IMPORT("polder_link", "signature_of") unsigned polder_signature_of(void (*function)());
}
