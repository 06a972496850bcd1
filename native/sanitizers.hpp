// Tells AddressSanitizer and ThreadSanitizer about fibers. Without them, all of this is empty.
#pragma once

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

#if defined(POLDER_ASAN)
#include <sanitizer/asan_interface.h>
#include <sanitizer/common_interface_defs.h>
#elif defined(POLDER_TSAN)
#include <sanitizer/tsan_interface.h>
#endif

namespace polder::platform::sanitizers {

#if defined(POLDER_ASAN)

inline void on_prepare(Context& /*context*/) {}

// A fiber's last frames never return, and so leave their poison for the stack's next user.
inline void on_release(Context& context) { __asan_unpoison_memory_region(context.stack.data(), context.stack.size()); }

[[gnu::always_inline]] inline void before_switch(Context& from, Context& to, bool is_last) {
  __sanitizer_start_switch_fiber(is_last ? nullptr : &from.sanitizer_state, to.stack.data(), to.stack.size());
}

// A thread's own context learns the bounds of its stack here, when it is first left.
[[gnu::always_inline]] inline void after_switch(Context& self, Context& previous) {
  const void* bottom = nullptr;
  std::size_t size = 0;
  __sanitizer_finish_switch_fiber(self.sanitizer_state, &bottom, &size);
  if (previous.stack.empty()) previous.stack = {static_cast<std::byte*>(const_cast<void*>(bottom)), size};
}

#elif defined(POLDER_TSAN)

inline void on_prepare(Context& context) { context.sanitizer_state = __tsan_create_fiber(0); }
inline void on_release(Context& context) { __tsan_destroy_fiber(context.sanitizer_state); }

// Inlined even at -O0: returning from a real call would pop the shadow stack of the wrong fiber.
[[gnu::always_inline]] inline void before_switch(Context& from, Context& to, bool /*is_last*/) {
  from.sanitizer_state = __tsan_get_current_fiber();
  __tsan_switch_to_fiber(to.sanitizer_state, 0);
}

inline void after_switch(Context& /*self*/, Context& /*previous*/) {}

#else

inline void on_prepare(Context& /*context*/) {}
inline void on_release(Context& /*context*/) {}
inline void before_switch(Context& /*from*/, Context& /*to*/, bool /*is_last*/) {}
inline void after_switch(Context& /*self*/, Context& /*previous*/) {}

#endif

}  // namespace polder::platform::sanitizers
