// A C++ runtime keeps its record of the exceptions in flight per thread, and each fiber needs its own.
#pragma once

#ifndef _MSC_VER
#include <cxxabi.h>
#endif

#include <cstring>
#include <utility>

#include "platform_types.hpp"

#if defined(_MSC_VER)
// vcruntime exports these, and declares them only in its own source.
extern "C" {
void** __cdecl __current_exception();
void** __cdecl __current_exception_context();
int* __cdecl __processing_throw();
void* __cdecl _CreateFrameInfo(void* frame, void* exception);
void __cdecl _FindAndUnlinkFrame(void* frame);
}
#elif defined(_LIBCPPABI_VERSION)
// libc++abi exports this but declares it only in a private header.
namespace __cxxabiv1 {                 // NOLINT(bugprone-reserved-identifier)
extern "C" void* __cxa_get_globals();  // NOLINT(bugprone-reserved-identifier)
}
#endif

namespace polder::platform {

#ifdef _MSC_VER

inline void* find_live_exceptions() { return __current_exception(); }

inline void swap_exceptions(void* live, ExceptionState& from, const ExceptionState& to) {
  from.caught = std::exchange(*static_cast<void**>(live), to.caught);
  from.uncaught = static_cast<unsigned>(std::exchange(*__processing_throw(), static_cast<int>(to.uncaught)));
  if (!from.caught && !to.caught) {
    // What an earlier switch saved would be restored when `from` next follows a fiber that is in a catch block.
    from.context = nullptr;
    from.catch_blocks = nullptr;
    return;
  }
  from.context = std::exchange(*__current_exception_context(), to.context);
  // The list of open catch blocks has no accessor. Pushing a link reads its head, and popping sets it.
  struct {
    void* exception;
    void* next;
  } link{};
  _CreateFrameInfo(&link, nullptr);
  from.catch_blocks = std::exchange(link.next, to.catch_blocks);
  _FindAndUnlinkFrame(&link);
}

#else

/// The calling thread's record, which is slow to look up each time.
inline void* find_live_exceptions() { return abi::__cxa_get_globals(); }

/// Saves the thread's record in `from`, and replaces it with `to`.
inline void swap_exceptions(void* live, ExceptionState& from, const ExceptionState& to) {
  std::memcpy(&from, live, sizeof(ExceptionState));
  std::memcpy(live, &to, sizeof(ExceptionState));
}

#endif

}  // namespace polder::platform
