#include <algorithm>
#include <polder/context.hpp>
#include <polder/fiber.hpp>

#include "runtime/scheduler/thread_scope.hpp"
#include "runtime/scheduler/worker.hpp"

namespace polder {

using namespace detail;

namespace {

Inheritance* own_inheritance() {
  Fiber* fiber = current_fiber();
  return fiber ? &fiber->inheritance : thread_inheritance;
}

}  // namespace

BindingScope::BindingScope(std::shared_ptr<Binding> binding) : own_(own_inheritance()) {
  if (!own_) own_ = thread_inheritance = &first_;
  binding->outer = std::move(own_->bindings);
  own_->bindings = std::move(binding);
}

BindingScope::~BindingScope() {
  // The value's destructor may use variables too, so it comes last.
  const std::shared_ptr<const Binding> ended = std::exchange(own_->bindings, own_->bindings->outer);
  if (own_ == &first_) thread_inheritance = nullptr;
}

const void* detail::find_binding(const void* variable) {
  const Inheritance* own = own_inheritance();
  const Binding* binding = own ? own->bindings.get() : nullptr;
  while (binding && binding->variable.get() != variable) binding = binding->outer.get();
  return binding ? binding->value : nullptr;
}

Deadline current_deadline() {
  const Fiber* fiber = current_fiber();
  const Deadline own = fiber ? fiber->scope_deadline : thread_scope_deadline;
  const Inheritance* inherited = own_inheritance();
  const bool is_shielded = fiber && fiber->scope && fiber->scope->is_shielded();
  return inherited && inherited->deadline && !is_shielded ? std::min(own, Deadline(inherited->deadline->load())) : own;
}

Duration time_left() {
  const Deadline deadline = current_deadline();
  return deadline == Deadline::never() ? Duration::forever() : Duration(deadline.time() - Clock::now());
}

}  // namespace polder
