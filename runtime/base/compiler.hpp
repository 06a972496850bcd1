#pragma once

// For a function that reads a `thread_local`, `errno` included. A compiler assumes that the thread never
// changes under a function, and keeps such addresses across calls, but a fiber can move during any call.
// So the read stands alone in a function that is not inlined, even by LTO, and `POLDER_OPAQUE` in its body
// stops the optimiser from finding it pure and reusing an earlier result.
#ifdef _MSC_VER
#include <intrin.h>
#define POLDER_NOINLINE __declspec(noinline)
#define POLDER_OPAQUE() _ReadWriteBarrier()
#else
#define POLDER_NOINLINE [[gnu::noinline]]
#define POLDER_OPAQUE() __asm__ volatile("" ::: "memory")
#endif
