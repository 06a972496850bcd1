// A fiber with a thread to itself, as code needs that was written for threads.
//
// The fiber is pinned to a _dedicated_ worker, which runs no other. A call that has proved quick takes the worker that
// it is on, as a cgo call does in Go. That worker steps down, and a spare takes its processor, before the call waits
// for anything. The monitor does the same for a wait that nobody announces, as for a lock. Any other call moves to a
// new worker, which never has a processor.
#pragma once

#include <polder/detail/blocking_site.hpp>

#include "runtime/scheduler/fiber.hpp"

namespace polder::detail {

/// For the running fiber, in a runtime that has threads. Fails if it can get none, and has then not made the call,
/// which must not throw.
Result<> run_on_own_thread(Fiber& fiber, BlockingSite& site, Callback call);

// Such a fiber's wait in a system call. The fiber is armed for it as for any wait, so a timer or a cancel claims and
// queues it as usual. The worker that picks it finds it still on its thread, and calls `interrupt`.

/// Gives false if the fiber is cancelled, and has then begun nothing.
[[nodiscard]] bool begin_kernel_wait(Fiber& fiber, WaitKind kind, const Callback& interrupt);
/// Gives whether something has claimed the fiber meanwhile. `interrupt` is not in use afterwards.
bool end_kernel_wait(Fiber& fiber);

}  // namespace polder::detail
