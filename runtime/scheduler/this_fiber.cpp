// The calls that act on the calling fiber alone.
#include <algorithm>
#include <polder/fiber.hpp>
#include <utility>

#include "runtime/scheduler/thread_scope.hpp"
#include "runtime/scheduler/watcher.hpp"
#include "runtime/scheduler/worker_switch.hpp"

namespace polder {

using namespace detail;

Result<> sleep(Deadline until) {
  Fiber* fiber = current_fiber();
  if (!fiber) return fail_during("sleep", Errc::not_in_fiber);
  Wait wait({.kind = WaitKind::sleep, .deadline = until});
  const Status slept = wait.arm() ? wait.park() : fiber->checkpoint();
  if (slept.error() == Errc::cancelled) return fail_during("sleep", Errc::cancelled);
  return {};
}

Result<> yield() {
  Fiber* fiber = current_fiber();
  if (!fiber) return fail_during("yield", Errc::not_in_fiber);
  if (fiber->watcher) fiber->watcher->start();
  fiber->worker->yield(false);
  if (fiber->is_cancelled()) return fail_during("yield", Errc::cancelled);
  return {};
}

bool is_cancelled() {
  const Fiber* fiber = current_fiber();
  return fiber ? fiber->is_cancelled() : thread_scope_deadline.has_passed();
}

bool in_fiber() { return current_fiber() != nullptr; }

namespace detail {

CancelScope::CancelScope(Deadline deadline, bool shield)
    : fiber_(current_fiber()),
      deadline_(fiber_ ? fiber_->scope_deadline : thread_scope_deadline),
      own_deadline_(deadline),
      outer_deadline_(deadline_),
      shields_(shield) {
  deadline_ = combined();
  if (!fiber_) return;
  outer_ = std::exchange(fiber_->scope, this);
  outer_heeded_ = fiber_->heeded;
  if (shield) fiber_->heeded = 0;
}

CancelScope::~CancelScope() {
  deadline_ = outer_deadline_;
  if (!fiber_) return;
  if (shared_) shared_->store(Time::max());
  fiber_->scope = outer_;
  fiber_->heeded = outer_heeded_;
}

void CancelScope::move_to(Deadline deadline) {
  if (!fiber_ || fiber_ != current_fiber()) return;
  own_deadline_ = deadline;
  deadline_ = fiber_->scope->recombine();
}

Deadline CancelScope::recombine() {
  if (outer_) outer_deadline_ = outer_->recombine();
  if (shared_) shared_->store(combined().time());
  return combined();
}

std::shared_ptr<const std::atomic<Time>> CancelScope::shared_deadline() {
  const Deadline deadline = current_deadline();
  if (deadline == Deadline::never()) return nullptr;
  if (deadline != combined()) return fiber_->inheritance.deadline;
  if (outer_ && !shields_ && deadline == outer_deadline_) return outer_->shared_deadline();
  if (!shared_) shared_ = std::make_shared<std::atomic<Time>>(deadline.time());
  return shared_;
}

void CancelScope::restate(Error& error) const {
  if (error == Errc::cancelled && ran_out()) error = error.restated_as(Errc::timed_out);
}

bool CancelScope::ran_out() const {
  if (fiber_ && fiber_->is_cancelled_by(outer_heeded_)) return false;
  return deadline_.has_passed() && !outer_deadline_.has_passed();
}

PinScope::PinScope() : fiber_(current_fiber()) {
  if (fiber_ && fiber_->pinned_to) fiber_ = nullptr;  // An outer scope has it.
  if (fiber_) fiber_->worker->pin(*fiber_);
}

PinScope::~PinScope() {
  if (fiber_) fiber_->worker->unpin(*fiber_);
}

}  // namespace detail

}  // namespace polder
