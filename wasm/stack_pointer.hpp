// The pointer to the C stack in linear memory. A caller that moves it must have no frame there, and so be optimised.
#pragma once

#include <cstddef>

__asm__(".globaltype __stack_pointer, i32");

namespace polder::platform {

[[gnu::always_inline]] inline std::byte* get_stack_pointer() {
  std::byte* pointer = nullptr;
  __asm__ volatile("global.get __stack_pointer\nlocal.set %0" : "=r"(pointer));
  return pointer;
}

[[gnu::always_inline]] inline void set_stack_pointer(std::byte* pointer) {
  __asm__ volatile("local.get %0\nglobal.set __stack_pointer" : : "r"(pointer) : "memory");
}

}  // namespace polder::platform
