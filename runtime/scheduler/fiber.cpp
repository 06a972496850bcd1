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

// Gives the memory back unless told to keep it, in case moving the function there throws.
struct MemoryGuard {
  std::byte* start;
  std::size_t size;
  bool is_stack;
  ~MemoryGuard() {
    if (start) is_stack ? give_back_stack({start, size}) : ::operator delete(start);
  }
};

}  // namespace

Result<Fiber*> Fiber::create(Scheduler& scheduler, Group& group, bool is_pending, const BodyType& type, void* body,
                             const FiberOptions& options, std::source_location where) {
  std::size_t size = scheduler.stack_size();
  if (options.stack_size != 0) {
    POLDER_TRY_ASSIGN(size, round_stack_size(options.stack_size));
  }
  const std::size_t body_size = type.size + type.alignment;
  if (body_size > size / 2) {
    return fail(Errc::invalid_argument, "the function's captures would fill over half of its stack; raise stack_size");
  }
  const std::string_view name = options.name.substr(0, longest_fiber_name);

  MemoryGuard memory{nullptr, size, !is_pending};
  if (is_pending) {
    memory.size = sizeof(Pending) + name.size() + body_size + sizeof(Fiber) + alignof(Fiber);
    memory.start = static_cast<std::byte*>(::operator new(memory.size));
  } else {
    Worker* worker = platform::current_worker();
    POLDER_TRY_ASSIGN(memory.start, worker ? worker->stacks().take(size) : take_stack(size));
    // All else that goes on the stack here takes less than 2 KiB.
    if (body_size > 1024) POLDER_TRY(platform::commit_stack_top({memory.start, size}, body_size + 2048));
  }

  std::byte* top = memory.start + memory.size;
  std::byte* const record = carve(top, sizeof(Fiber), is_pending ? alignof(Fiber) : cache_line);
  std::byte* const body_place = carve(top, type.size, type.alignment);
  type.move_to(body_place, body);
  std::byte* const start = std::exchange(memory.start, nullptr);

  auto* fiber = ::new (record) Fiber(scheduler, group, where);
  fiber->run_body_ = type.run_and_destroy;
  fiber->body_ = body_place;
  if (!name.empty()) {
    char* copy = reinterpret_cast<char*>(carve(top, name.size(), 1));
    fiber->name_ = {copy, name.copy(copy, name.size())};
  }
  if (is_pending) {
    fiber->block_ = ::new (start) Pending{size, type.has_destructor};
  } else {
    fiber->stack_ = {start, size};
    platform::prepare_context(fiber->context, {start, size}, carve(top, 0, 16), &Fiber::run, fiber);
  }
  return fiber;
}

Stack Fiber::destroy() {
  const Stack stack = stack_;
  void* const block = block_;
  if (!is_pending()) platform::release_context(context);
  this->~Fiber();
  if (block) ::operator delete(block);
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
    // A value's destructor may wait, and use locals again.
    fiber.inheritance.bindings.reset();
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
  info.name = name.view();
  info.span = span.view();
  return info;
}

FiberSnapshot Fiber::snapshot(Time now) const {
  FiberSnapshot taken{.nameless = {.id = id, .spawned_at = spawned_at_, .state = "ready"}, .name = ShortName(name_)};
  if (const std::lock_guard guard(span_lock_); span_) taken.span = *span_;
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
