// Switching with Binaryen's Asyncify, which needs no help from the host.
//
// A fiber has two stacks. Its C stack is in linear memory and only needs `__stack_pointer` swapped. Its
// call stack belongs to the host, so to park, every function on it saves its locals and returns
// ("unwinding"), down to `run_fibers`. To resume, they are called again and restore them.
//
// Linear memory has no guard pages. Instead, `prepare/` makes every change of the stack pointer compare it
// with a limit that is set here, and call `polder_on_stack_overflow`.
#include "wasm/context.hpp"

#include <cstdint>
#include <cstring>
#include <exception>

#include "runtime/base/fatal.hpp"
#include "wasm/asyncify.hpp"
#include "wasm/crash.hpp"
#include "wasm/intrinsics.hpp"
#include "wasm/stack_pointer.hpp"

using polder::platform::Context;
using polder::platform::ExceptionState;
using polder::platform::first_thread_locals;
using polder::platform::get_stack_pointer;
using polder::platform::Phase;
using polder::platform::phase;
using polder::platform::running_context;
using polder::platform::UnwindBuffer;

// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" {
// The C++ ABI's. libc++abi's header lacks the first.
ExceptionState* __cxa_get_globals() noexcept;
void* __cxa_begin_catch(void* exception) noexcept;
}
// NOLINTEND(bugprone-reserved-identifier)

namespace {

// Leaf functions use up to 128 bytes below the stack pointer without moving it.
constexpr std::size_t red_zone = 128;

// Asyncify checks its bound only after unwinding, too late to protect a neighbour. So fibers unwind into
// this one buffer, which is larger than any host's call stack, and the result is measured and then moved.
// Pages that are never reached cost nothing.
constexpr std::size_t scratch_size = std::size_t{4} * 1024 * 1024;
alignas(16) std::byte scratch[scratch_size];  // NOLINT(*-avoid-c-arrays)

UnwindBuffer buffer;
Context* next;
std::byte* thread_stack_pointer;

// The thread's own stack has no context. It lies lowest in memory, so its overflow traps.
[[gnu::always_inline]] inline void move_to(Context* context, std::byte* stack_pointer) {
  running_context = context;
  polder_set_stack_limit(context ? context->stack.data() + red_zone : nullptr);
  polder::platform::set_stack_pointer(stack_pointer);
  polder_set_tls_base(context && context->thread_locals ? context->thread_locals : first_thread_locals);
}

ExceptionState& live_exceptions() {
#ifdef __cpp_exceptions
  return *__cxa_get_globals();
#else
  static ExceptionState none;
  return none;
#endif
}

// The innermost call of a parking fiber. It is called again to end the rewind.
[[gnu::noinline]] void suspend() {
  if (phase == Phase::rewinding) {
    polder_stop_rewind();
    phase = Phase::running;
  } else {
    buffer = {scratch, scratch + scratch_size};
    phase = Phase::unwinding;
    polder_start_unwind(&buffer);
  }
}

[[gnu::noinline]] void abandon_unwind(const char* reason) {
  polder_stop_unwind();
  phase = Phase::running;
  polder::detail::die(reason);
}

// The outermost call of a fiber. An exception must not go on from here to the thread's own stack.
[[gnu::noinline]] void enter(Context& context) noexcept { next = &context.entry(context.argument); }

// Asyncify leaves a function that stops an unwind alone. For a nested run, the caller is itself a fiber.
[[gnu::noinline]] void run_fibers(Context* first) {
  ExceptionState& exceptions = live_exceptions();
  const ExceptionState callers_exceptions = exceptions;
  Context* const caller = running_context;
  std::byte* const callers_stack_pointer = get_stack_pointer();
  if (!caller) {
    thread_stack_pointer = callers_stack_pointer;
    first_thread_locals = __builtin_wasm_tls_base();
  }
  for (next = first; !next->stack.empty();) {
    Context& context = *next;
    exceptions = context.exceptions;
    move_to(&context, context.stack_pointer);
    if (context.unwound_size != 0) {
      buffer = {context.stack_pointer, context.stack_pointer};
      phase = Phase::rewinding;
      polder_start_rewind(&buffer);
    }
    enter(context);
    if (phase != Phase::unwinding) continue;  // The fiber has ended.

    polder_stop_unwind();
    phase = Phase::running;
    context.exceptions = exceptions;
    context.stack_pointer = get_stack_pointer();
    context.unwound_size = static_cast<std::size_t>(buffer.position - scratch);
    if (context.unwound_size > static_cast<std::size_t>(context.stack_pointer - context.stack.data())) {
      move_to(nullptr, thread_stack_pointer);
      polder::detail::die_if_stack_overflow(context.stack.data());
    }
    std::memcpy(context.stack_pointer - context.unwound_size, scratch, context.unwound_size);
  }
  move_to(caller, callers_stack_pointer);
  exceptions = callers_exceptions;
}

}  // namespace

// `prepare/` adds the calls to these.
extern "C" {

/// Follows a call in a function that Asyncify skips, unless the call is proved not to park.
POLDER_EXPORT("polder_check_not_parking") void polder_check_not_parking() {
  if (phase != Phase::unwinding) return;
  abandon_unwind(
      "a fiber waited inside code that cannot be suspended: a callback from a library marked POLDER_NEVER_PARKS, "
      "or a terminate handler");
}

/// Takes an exception that would leave the module.
POLDER_EXPORT("polder_on_uncaught") void polder_on_uncaught([[maybe_unused]] void* exception) {
#ifdef __cpp_exceptions
  if (std::uncaught_exceptions() != 0) {
    __cxa_begin_catch(exception);
    std::terminate();
  }
#endif
  polder::detail::die("longjmp to a function that has returned");
}

/// For the host, after a trap. The stack may be full, and nothing will unwind any more.
POLDER_EXPORT("polder_describe_crash") const char* polder_describe_crash() {
  polder_set_stack_limit(nullptr);
  polder::platform::set_stack_pointer(scratch + scratch_size);
  const ExceptionState& exceptions = live_exceptions();
  return polder::platform::describe_crash(exceptions.caught || exceptions.uncaught_count != 0);
}

POLDER_EXPORT("polder_on_stack_overflow") void polder_on_stack_overflow() {
  const Context* culprit = running_context;
  move_to(nullptr, thread_stack_pointer);
  polder::detail::die_if_stack_overflow(culprit->stack.data());
}
}

namespace polder::platform {

void prepare_context(Context& context, std::span<std::byte> stack, std::byte* top, Context& (*entry)(void*),
                     void* argument) {
  context = {.stack = stack, .stack_pointer = top, .entry = entry, .argument = argument};
}

void switch_context(Context& from, Context& to) {
  if (from.stack.empty()) {
    run_fibers(&to);
    return;
  }
  next = &to;
  suspend();
  // Where Asyncify has done its work, an unwind returns from this function before it gets here.
  if (phase == Phase::unwinding) {
    abandon_unwind(
        "fibers cannot switch: this module was optimised before Asyncify ran; build it with polder_program()");
  }
}

void release_context(Context& /*context*/) {}

bool is_stack_guard(const Context& context, const void* address) { return address == context.stack.data(); }

}  // namespace polder::platform
