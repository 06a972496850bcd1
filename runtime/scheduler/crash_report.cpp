// What the platform's fault handler prints. Nothing here allocates.
#include <array>
#include <cstdio>

#include "runtime/base/fatal.hpp"
#include "runtime/scheduler/worker.hpp"

namespace polder::detail {

namespace {

FaultText describe_fault(const char* fault, const Fiber& fiber) {
  FaultText text{};
  std::snprintf(text.data(), text.size(), "%s in fiber %llu \"%.*s\", spawned at %s:%u", fault,
                static_cast<unsigned long long>(fiber.id), static_cast<int>(fiber.name().size()),
                fiber.name().empty() ? "" : fiber.name().data(), fiber.spawned_at().file_name(),
                static_cast<unsigned>(fiber.spawned_at().line()));
  return text;
}

[[noreturn]] void die_of_overflow_in(const Fiber& fiber) {
  FaultText text = describe_fault("stack overflow", fiber);
  const std::size_t used = std::string_view(text.data()).size();
  std::snprintf(text.data() + used, text.size() - used,
                ". Its stack has %u KiB; give it more with FiberOptions::stack_size.",
                static_cast<unsigned>(fiber.context.stack.size() / 1024));  // A `cooperative` call has its own.
  platform::set_current_worker(nullptr);                                    // Or the abort would name the fiber again.
  die(text.data());
}

}  // namespace

FaultText describe_crashed_fiber(const char* fault) {
  const Fiber* fiber = current_fiber();
  return fiber ? describe_fault(fault, *fiber) : FaultText();
}

void name_crashed_fiber(const char* fault) {
  if (current_fiber()) print_diagnostic(describe_crashed_fiber(fault).data());
}

void die_if_stack_overflow(const void* address) {
  const Worker* worker = platform::current_worker();
  if (!worker) return;
  // In the middle of a switch the thread is still on the previous fiber's stack.
  for (const Fiber* fiber : {worker->fiber(), worker->previous_fiber()}) {
    if (fiber && platform::is_stack_guard(fiber->context, address)) die_of_overflow_in(*fiber);
  }
}

}  // namespace polder::detail
