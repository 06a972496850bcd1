// Tells AddressSanitizer, ThreadSanitizer and Valgrind about fibers. With ELF, that works in a Polder which was built
// without them, since the hooks are weak symbols.
#pragma once

#include <array>
#include <cstdint>

#include "platform_types.hpp"

#ifdef __has_feature
#if __has_feature(address_sanitizer)
#define POLDER_ASAN
#endif
#if __has_feature(thread_sanitizer)
#define POLDER_TSAN
#endif
#endif
#if defined(__SANITIZE_ADDRESS__) && !defined(POLDER_ASAN)
#define POLDER_ASAN
#endif
#if defined(__SANITIZE_THREAD__) && !defined(POLDER_TSAN)
#define POLDER_TSAN
#endif

#ifdef __ELF__
#define POLDER_HOOK extern "C" [[gnu::weak]]
#else
#define POLDER_HOOK extern "C"
#endif

#if defined(__ELF__)
#define POLDER_HAS_ASAN (__asan_unpoison_memory_region != nullptr)
#elif defined(POLDER_ASAN)
#define POLDER_HAS_ASAN true
#else
#define POLDER_HAS_ASAN false
#endif

#if defined(__ELF__)
#define POLDER_HAS_TSAN (__tsan_switch_to_fiber != nullptr)
#elif defined(POLDER_TSAN)
#define POLDER_HAS_TSAN true
#else
#define POLDER_HAS_TSAN false
#endif

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
POLDER_HOOK void __asan_unpoison_memory_region(const volatile void* start, std::size_t size);
POLDER_HOOK void __sanitizer_start_switch_fiber(void** saved, const void* bottom, std::size_t size);
POLDER_HOOK void __sanitizer_finish_switch_fiber(void* saved, const void** bottom, std::size_t* size);
POLDER_HOOK void* __tsan_create_fiber(unsigned flags);
POLDER_HOOK void __tsan_destroy_fiber(void* fiber);
POLDER_HOOK void* __tsan_get_current_fiber();
POLDER_HOOK void __tsan_switch_to_fiber(void* fiber, unsigned flags);
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

namespace polder::platform::sanitizers {

enum class ValgrindRequest : std::uint32_t {
  is_running = 0x1001,
  register_stack = 0x1501,
  deregister_stack = 0x1502,
  make_defined = 0x4D430002
};

// A processor runs these instructions to no effect, and Valgrind takes them for a request.
inline std::uintptr_t ask_valgrind(ValgrindRequest request, std::uintptr_t first, std::uintptr_t second = 0) {
  [[maybe_unused]] const std::array<std::uintptr_t, 6> words{static_cast<std::uintptr_t>(request), first, second};
  std::uintptr_t answer = 0;  // NOLINT(misc-const-correctness)
#if defined(__ELF__) && defined(__x86_64__)
  __asm__ volatile("rolq $3, %%rdi; rolq $13, %%rdi; rolq $61, %%rdi; rolq $51, %%rdi; xchgq %%rbx, %%rbx"
                   : "+d"(answer)
                   : "a"(words.data())
                   : "cc", "memory");
#elif defined(__ELF__) && defined(__aarch64__)
  __asm__ volatile(
      "mov x3, %0; mov x4, %1; ror x12, x12, #3; ror x12, x12, #13; ror x12, x12, #51; ror x12, x12, #61;"
      "orr x10, x10, x10; mov %0, x3"
      : "+r"(answer)
      : "r"(words.data())
      : "cc", "memory", "x3", "x4");
#endif
  return answer;
}

inline void on_prepare(Context& context) {
  if (POLDER_HAS_TSAN) context.sanitizer_state = __tsan_create_fiber(0);
  context.valgrind_id = static_cast<std::uint32_t>(
      ask_valgrind(ValgrindRequest::register_stack, reinterpret_cast<std::uintptr_t>(&context.stack.front()),
                   reinterpret_cast<std::uintptr_t>(&context.stack.back())));
}

inline void on_release(Context& context) {
  // A fiber's last frames never return, and so leave their poison for the stack's next user.
  if (POLDER_HAS_ASAN) __asan_unpoison_memory_region(context.stack.data(), context.stack.size());
  if (POLDER_HAS_TSAN) __tsan_destroy_fiber(context.sanitizer_state);
  if (context.valgrind_id == 0) return;
  ask_valgrind(ValgrindRequest::deregister_stack, context.valgrind_id);
  // It forbids the frames that have returned, where the next user's captures may go.
  ask_valgrind(ValgrindRequest::make_defined, reinterpret_cast<std::uintptr_t>(context.stack.data()),
               context.stack.size());
}

// Inlined even at -O0: under TSan, returning from a real call would pop the shadow stack of the wrong fiber.
[[gnu::always_inline]] inline void before_switch(Context& from, Context& to, bool is_last) {
  if (POLDER_HAS_ASAN) [[unlikely]] {
    __sanitizer_start_switch_fiber(is_last ? nullptr : &from.sanitizer_state, to.stack.data(), to.stack.size());
  }
  if (POLDER_HAS_TSAN) [[unlikely]] {
    from.sanitizer_state = __tsan_get_current_fiber();
    __tsan_switch_to_fiber(to.sanitizer_state, 0);
  }
}

// A thread's own context learns the bounds of its stack here, when it is first left.
[[gnu::always_inline]] inline void after_switch(Context& self, Context& previous) {
  if (POLDER_HAS_ASAN) [[unlikely]] {
    const void* bottom = nullptr;
    std::size_t size = 0;
    __sanitizer_finish_switch_fiber(self.sanitizer_state, &bottom, &size);
    if (previous.stack.empty()) previous.stack = {static_cast<std::byte*>(const_cast<void*>(bottom)), size};
  }
}

}  // namespace polder::platform::sanitizers
