// What the runtime needs from a platform (`native/` or `wasm/`): stacks, switching, threads, a clock.
//
// The platform's own `platform_types.hpp` defines, in this namespace:
//
//   has_threads, default_stack_size   constants
//   Context   a saved line of execution, with its `stack`. A default one stands for the thread that uses it.
//   Thread    `static Result<Thread> start(std::function<void()>)`, `join()`, `detach()`
//   Parker    `unpark()` leaves one permit, and `bool park_until(Time)` takes it or times out.
//             Its owner may destroy it as soon as the `park_until` that took the permit returns.
//   prefetch(address), saved_stack_pointer(context)   for hints to the cache
//   Mutex     one that blocks the thread
//   WorkerThreadScope   readies the calling thread to run fibers, for as long as it lives
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <polder/detail/invoke.hpp>
#include <polder/error.hpp>
#include <polder/time.hpp>
#include <span>
#include <string>

#include "platform_types.hpp"

namespace polder::detail {
class Worker;
}

namespace polder::platform {

/// The lowest address of a new stack, whose overflow the platform catches. Stacks never take the last of the memory.
Result<std::byte*> allocate_stack(std::size_t size);

/// Gives unused stacks of one size back to the host. Those that it cannot take yet move to the front, and their
/// count is returned.
std::size_t free_stacks(std::span<std::byte*> stacks, std::size_t size);

/// Lets code on another stack write the top `size` bytes of an unused one. The top 3 KiB need no such call.
Result<> commit_stack_top(std::span<std::byte> stack, std::size_t size);

/// Tells the host that the contents of an unused stack are not needed.
void trim_stack(std::span<std::byte> stack);

/// Has the allocator give its free memory back to the host, if it would not by itself.
void trim_heap();

/// Makes the first switch to `context` call `entry(argument)` on `stack`, below `top`.
/// `entry` returns the context to switch to, and `context` is then finished.
void prepare_context(Context& context, std::span<std::byte> stack, std::byte* top, Context& (*entry)(void*),
                     void* argument);

/// Saves the caller in `from` and resumes `to`. It may return on another thread.
void switch_context(Context& from, Context& to);

/// Frees what a finished context holds, from another one.
void release_context(Context& context);

/// Whether `address` lies in the guard below the context's stack.
bool is_stack_guard(const Context& context, const void* address);

/// The worker that the calling thread is, or null. It stays right across a switch.
detail::Worker* current_worker();
void set_current_worker(detail::Worker* worker);

/// On wasm the backend defines this, since the clock is the host's.
Time now();

/// One round of a busy wait. Late rounds give the CPU away, in case the other side needs it.
void relax(unsigned round);
/// For a thread that has found a lock held: waits the longer, the more often that has just happened.
void back_off();

/// How many forks lie between the process that began the program and this one. In a child, the thread is no worker.
unsigned fork_depth();

/// The index of the network interface of this name.
std::optional<std::uint32_t> find_interface(const std::string& name);

/// Only with threads: fills `frames` with the return addresses of its own call and those around it, and gives the
/// count.
std::size_t capture_backtrace(std::span<void*> frames);
/// Only with threads: one of those as text.
std::string describe_frame(const void* return_address);

/// Only with threads: whether AddressSanitizer, ThreadSanitizer or Valgrind is watching.
bool is_under_a_checker();

/// How many CPUs the process may use.
unsigned available_processors();

/// How many threads the process has, if the host can tell.
std::optional<std::size_t> process_thread_count();

}  // namespace polder::platform

namespace polder::detail {

/// For the platform's fault handler: if `address` is in the guard of the stack that this thread is on,
/// ends the program with a message that names the fiber.
void die_if_stack_overflow(const void* address);

/// For the same: if this thread is running a fiber, prints that `fault` happened in it.
void name_crashed_fiber(const char* fault);

using FaultText = std::array<char, 640>;
/// The text of that message, or none.
FaultText describe_crashed_fiber(const char* fault);

}  // namespace polder::detail
