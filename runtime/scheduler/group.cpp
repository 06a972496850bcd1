#include <mutex>
#include <polder/allocating.hpp>
#include <polder/fiber.hpp>
#include <polder/group.hpp>
#include <polder/runtime.hpp>
#include <utility>

#include "runtime/scheduler/scheduler.hpp"
#include "runtime/scheduler/worker.hpp"

namespace polder {

using namespace detail;

namespace {

constexpr std::chrono::milliseconds timeout_at_exit(200);
constexpr WaitOptions regardless{.kind = WaitKind::join, .cancellable = false};

// Keeps a run from finishing while a fiber is on its way in from outside.
class Admission {
 public:
  explicit Admission(std::shared_ptr<Scheduler> scheduler)
      : scheduler_(scheduler && scheduler->admit() ? std::move(scheduler) : nullptr) {}
  Admission(const Admission&) = delete;
  Admission& operator=(const Admission&) = delete;
  ~Admission() {
    if (scheduler_) scheduler_->let_out();
  }

  [[nodiscard]] Scheduler* scheduler() const { return scheduler_.get(); }

 private:
  std::shared_ptr<Scheduler> scheduler_;
};

}  // namespace

bool detail::is_orphan() {
  const Fiber* fiber = current_fiber();
  return fiber && !fiber->group();
}

Group::~Group() {
  Fiber* self = current_fiber();
  if (self && self->group() == this) self->leave_group();
  cancel();
  // A fiber that has called `exit` never ends, and these may be waiting for it.
  if (self && has_begun_to_exit(*self) && !wait_until_empty({WaitKind::join, false, timeout_at_exit}))
    self->leave_group();
  static_cast<void>(wait_until_empty(regardless));
  if (!has_inherited_holders_) empty_.lock.drain();
}

// With the lock held. A forked child has copies of its parent's fibers, which never run.
void Group::forget_inherited_fibers() {
  if (size_ == 0 || !fibers_.front()->scheduler().is_inherited()) return;
  fibers_ = {};
  size_ = 0;
  empty_.is_set = true;
  has_inherited_holders_ = true;
}

[[gnu::always_inline]] inline Result<Fiber*> Group::create(Scheduler& scheduler, const Fiber* parent, bool is_pending,
                                                           const BodyType& type, void* body,
                                                           const FiberOptions& options, std::source_location where) {
  Result<Fiber*> fiber = allocating([&] {
    if (!parent || !options.inherits) return Fiber::create(scheduler, *this, is_pending, type, body, options, where);
    Inheritance inheritance{parent->inheritance.bindings,
                            parent->scope ? parent->scope->shared_deadline() : parent->inheritance.deadline};
    Result<Fiber*> child = Fiber::create(scheduler, *this, is_pending, type, body, options, where);
    if (child) (*child)->inheritance = std::move(inheritance);
    return child;
  });
  if (!fiber) return fail(fiber.error().during("spawn", options.name));
  const std::lock_guard guard(empty_.lock);
  if (cancelled_) (*fiber)->cancel();
  fibers_.push_back(**fiber);
  ++size_;
  empty_.is_set = false;
  return fiber;
}

Result<> Group::add(Runtime* runtime, const BodyType& type, void* body, const FiberOptions& options,
                    std::source_location where) {
  if (runtime) {
    const Admission admission(runtime->scheduler());
    if (!admission.scheduler()) return fail(Errc::closed, "spawn: the runtime is not running");
    POLDER_TRY_ASSIGN(Fiber * fiber, create(*admission.scheduler(), nullptr, false, type, body, options, where));
    admission.scheduler()->adopt_from_outside(*fiber);
    return {};
  }

  const Fiber* parent = current_fiber();
  if (!parent) return fail_during("spawn", Errc::not_in_fiber);
  POLDER_TRY_ASSIGN(Fiber * fiber, create(parent->scheduler(), parent, false, type, body, options, where));
  if (parent->worker->processor().adopt(*fiber, parent)) parent->scheduler().idle().call_searcher();
  return {};
}

Result<> Group::add_pending(const Trigger& trigger, const BodyType& type, void* body, const FiberOptions& options,
                            std::source_location where) {
  const Fiber* parent = current_fiber();
  if (!parent || !trigger) return add(nullptr, type, body, options, where);
  POLDER_TRY_ASSIGN(Fiber * fiber, create(parent->scheduler(), parent, true, type, body, options, where));
  parent->worker->processor().adopt_pending(*fiber, *parent);
  fiber->wait_for(trigger, *parent->worker);
  return {};
}

void Group::remove(Fiber& fiber, Result<> outcome) {
  if (!outcome) [[unlikely]] {
    {
      const std::lock_guard guard(empty_.lock);
      const bool was_asked_for = cancelled_ && outcome.error() == Errc::cancelled;
      if (!first_error_ && !was_asked_for) first_error_ = std::move(outcome).error();
    }
    cancel();
  }
  WakeList woken;
  const std::lock_guard guard(empty_.lock);
  fibers_.remove(fiber);
  if (--size_ == 0) empty_.set_locked(woken);
}

void Group::cancel() {
  WakeList woken;
  const std::lock_guard guard(empty_.lock);
  forget_inherited_fibers();
  if (std::exchange(cancelled_, true)) return;
  for (Fiber* fiber = fibers_.front(); fiber; fiber = decltype(fibers_)::after(*fiber)) {
    if (fiber->cancel()) woken.add(*fiber);
  }
}

// Cancellation travels down from here alone: a cancelled owner ends up in `join` or the destructor. So
// there is no tree of scopes to lock, and a group that outlives a request does not die with it.
Result<> Group::join() {
  const LockHold hold(empty_.lock);
  return join_held();
}

Result<> Group::wait(Deadline until) {
  const LockHold hold(empty_.lock);
  const Status waited = wait_until_empty({.kind = WaitKind::join, .deadline = until});
  if (waited) return {};
  static_cast<void>(checkpoint());  // It may have failed without parking.
  return fail_during("wait for fibers", waited.error());
}

Result<> Group::join_held() {
  // Only once, so that a loop of spawns and joins takes its turn with the others.
  if (Fiber* self = current_fiber(); self && !std::exchange(self->has_joined, true))
    self->worker->processor().let_children_overtake(*self);
  const Status waited = wait_until_empty({WaitKind::join});
  if (!waited) {
    cancel();
    static_cast<void>(wait_until_empty(regardless));
  }
  const std::lock_guard guard(empty_.lock);
  if (first_error_) return fail(*first_error_);
  if (!waited) return fail_during("join", waited.error());
  return {};
}

Status Group::wait_until_empty(const WaitOptions& options) {
  empty_.lock.lock();
  forget_inherited_fibers();
  while (size_ != 0) {
    if (const Status waited = empty_.wait_locked(options); !waited) return waited;
    empty_.lock.lock();
  }
  empty_.lock.unlock();
  return {};
}

std::size_t Group::size() const {
  const std::lock_guard guard(empty_.lock);
  return size_;
}

}  // namespace polder
