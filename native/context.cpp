// Switching, on Boost.Context's `fcontext`.
#include "native/exception_state.hpp"
#include "native/floating_guards.hpp"
#include "native/jump.hpp"
#include "native/sanitizers.hpp"
#include "native/stack_bounds.hpp"
#include "runtime/base/compiler.hpp"
#include "runtime/contract/platform.hpp"

namespace polder::platform {

namespace {

struct ThreadState {
  detail::Worker* worker;
  void* exceptions;  // The thread's live `ExceptionState`, which is slow to look up each time.
  Context* entering;
};

constinit thread_local ThreadState this_thread{};

POLDER_NOINLINE void begin_switch(Context& from, Context& to) {
  POLDER_OPAQUE();
  swap_exceptions(this_thread.exceptions, from.exceptions, to.exceptions);
  stack_bounds::on_switch(from, to);
  this_thread.entering = &to;
  if (to.guard_floats) [[unlikely]]
    floating_guards::enter(to.stack);
}

// Each jump passes the context that it leaves, and the other side stores that one's registers.
void end_switch(Context& self, fcontext::transfer_t transfer) {
  Context& previous = *static_cast<Context*>(transfer.data);
  sanitizers::after_switch(self, previous);
  previous.registers = transfer.fctx;
  if (previous.guard_floats) [[unlikely]]
    floating_guards::leave(previous.stack);
}

void enter(fcontext::transfer_t transfer) noexcept {
  Context& self = *this_thread.entering;
  end_switch(self, transfer);
  stack_bounds::on_enter(self);
  Context& next = self.entry(self.argument);
  stack_bounds::on_leave(self);
  begin_switch(self, next);
  void* const target = next.registers;
  sanitizers::before_switch(self, next, true);
  fcontext::jump_fcontext(target, &self);
}

}  // namespace

void prepare_context(Context& context, std::span<std::byte> stack, std::byte* top, Context& (*entry)(void*),
                     void* argument) {
  context.stack = stack;
  context.guard_floats = floating_guards::apply_to(stack);
  context.entry = entry;
  context.argument = argument;
  context.registers = fcontext::make_fcontext(top, static_cast<std::size_t>(top - stack.data()), enter);
  sanitizers::on_prepare(context);
}

void switch_context(Context& from, Context& to) {
  begin_switch(from, to);
  void* const target = to.registers;
  sanitizers::before_switch(from, to, false);
  end_switch(from, jump_fcontext(target, &from));
}

void release_context(Context& context) { sanitizers::on_release(context); }

bool is_under_a_checker() {
  if (POLDER_HAS_ASAN) return true;
  if (POLDER_HAS_TSAN) return true;
  return sanitizers::ask_valgrind(sanitizers::ValgrindRequest::is_running, 0) != 0;
}

POLDER_NOINLINE detail::Worker* current_worker() {
  POLDER_OPAQUE();
  return this_thread.worker;
}

void set_current_worker(detail::Worker* worker) {
  this_thread.worker = worker;
  this_thread.exceptions = find_live_exceptions();
}

}  // namespace polder::platform
