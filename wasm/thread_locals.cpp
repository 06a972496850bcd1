#include "wasm/thread_locals.hpp"

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "runtime/base/fatal.hpp"
#include "wasm/context.hpp"
#include "wasm/intrinsics.hpp"

namespace polder::platform {

namespace {

void* first_values = nullptr;

// The linker has aligned the first block as its variables need.
void* copy_of(const void* block) {
  const auto first = reinterpret_cast<std::uintptr_t>(first_thread_locals);
  const std::size_t alignment = std::clamp<std::size_t>(first & -first, 16, 4096);
  void* const copy = std::aligned_alloc(alignment, (polder_tls_size() / alignment + 1) * alignment);
  return copy ? std::memcpy(copy, block, polder_tls_size()) : nullptr;
}

}  // namespace

void ThreadLocals::remember_first_values() {
  first_thread_locals = __builtin_wasm_tls_base();
  first_values = copy_of(first_thread_locals);
  if (!first_values) detail::die("there is no memory for the thread-locals");
}

bool ThreadLocals::allocate() {
  block_.reset(copy_of(first_values));
  return block_ != nullptr;
}

[[gnu::noinline]] void ThreadLocals::run(detail::Callback body) const {
  void* const outer = __builtin_wasm_tls_base();
  polder_set_tls_base(running_context->thread_locals = block_.get());
  body();
  polder_set_tls_base(running_context->thread_locals = outer);
}

}  // namespace polder::platform
