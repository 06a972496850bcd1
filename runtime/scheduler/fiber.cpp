#include "runtime/scheduler/fiber.hpp"

#include <algorithm>
#include <cstdlib>
#include <polder/catching.hpp>
#include <string>
#include <utility>

#include "runtime/scheduler/scheduler.hpp"
#include "runtime/scheduler/worker_switch.hpp"

namespace polder::detail {

namespace {

// Moves `top` down to make room for an object.
std::byte* carve(std::byte*& top, std::size_t size, std::size_t alignment) {
  top -= size;
  top -= reinterpret_cast<std::uintptr_t>(top) & (alignment - 1);
  return top;
}

// Gives the stack back unless told to keep it, in case moving the function there throws.
struct StackGuard {
  Stack stack;
  ~StackGuard() {
    if (!stack.empty()) give_back_stack(stack);
  }
};

}  // namespace

Result<Fiber*> Fiber::create(Scheduler& scheduler, Group& group, const BodyType& type, void* body,
                             const FiberOptions& options, std::source_location where) {
  std::size_t size = scheduler.stack_size();
  if (options.stack_size != 0) {
    POLDER_TRY_ASSIGN(size, round_stack_size(options.stack_size));
  }
  if (type.size + type.alignment > size / 2) {
    return fail(Errc::invalid_argument, "the function's captures would fill over half of its stack; raise stack_size");
  }
  Worker* worker = platform::current_worker();
  POLDER_TRY_ASSIGN(const Stack stack, worker ? worker->stacks().take(size) : take_stack(size));
  StackGuard guard{stack};
  // All else that goes on the stack here takes less than 2 KiB.
  if (const std::size_t body_size = type.size + type.alignment; body_size > 1024) {
    POLDER_TRY(platform::commit_stack_top(stack, body_size + 2048));
  }

  if (const Stack next = worker ? worker->stacks().peek() : Stack(); !next.empty()) {
    prefetch(record_on(next) - 2 * cache_line, sizeof(Fiber) + 2 * cache_line);
  }

  std::byte* const record = record_on(stack);
  std::byte* top = record;
  std::byte* body_place = carve(top, type.size, type.alignment);
  type.move_to(body_place, body);
  guard.stack = {};

  auto* fiber = ::new (record) Fiber(scheduler, group, stack, where);
  fiber->run_body_ = type.run_and_destroy;
  fiber->body_ = body_place;
  if (const std::string_view name = options.name.substr(0, longest_fiber_name); !name.empty()) {
    char* copy = reinterpret_cast<char*>(carve(top, name.size(), 1));
    std::ranges::copy(name, copy);
    fiber->name_ = {copy, name.size()};
  }
  platform::prepare_context(fiber->context, stack, carve(top, 0, 16), &Fiber::run, fiber);
  return fiber;
}

Stack Fiber::destroy() {
  const Stack stack = stack_;
  platform::release_context(context);
  this->~Fiber();
  return stack;
}

platform::Context& Fiber::run(void* self) {
  Fiber& fiber = *static_cast<Fiber*>(self);
  fiber.worker->finish_switch();
  {
    Result<> outcome = catching([&] { return fiber.run_body_(fiber.body_); });
    // A forked child has only this fiber, and ends with it.
    if (fiber.scheduler_.is_inherited()) std::exit(outcome ? 0 : report_to_exit_status(outcome.error()));
    if (!fiber.locals.empty()) fiber.destroy_locals();
    TimerHeap::forget(fiber.timer);
    if (fiber.group_) fiber.group_->remove(fiber, std::move(outcome));
  }
  return fiber.worker->end_fiber();
}

void Fiber::leave_group() {
  if (Group* group = std::exchange(group_, nullptr)) group->remove(*this, {});
}

void Fiber::give_way() { worker->yield(true); }

bool Fiber::needs_a_waker() const {
  return is_armed() && wait_kind() < WaitKind::blocking_call && !wait_has_deadline_.load(std::memory_order_relaxed) &&
         !on_thread.load(std::memory_order_relaxed);
}

FiberInfo FiberSnapshot::to_info() const {
  FiberInfo info = nameless;
  info.name.assign(name.data(), name_size);
  return info;
}

FiberSnapshot Fiber::snapshot(Time now) const {
  FiberSnapshot taken{.nameless = {.id = id, .spawned_at = spawned_at_, .state = "ready"}, .name_size = name_.size()};
  std::ranges::copy(name_, taken.name.begin());
  FiberInfo& info = taken.nameless;
  if (is_armed()) {
    info.state = name_of(wait_kind());
    info.elapsed = std::max(now - waiting_since_.load(std::memory_order_relaxed), Clock::duration::zero());
  } else if (on_thread.load(std::memory_order_relaxed)) {
    info.state = "running";
  }
  return taken;
}

}  // namespace polder::detail
