#include <mutex>
#include <polder/group.hpp>
#include <polder/runtime.hpp>
#include <utility>

#include "runtime/scheduler/scheduler.hpp"
#include "runtime/scheduler/worker.hpp"

namespace polder {

using namespace detail;

namespace {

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

Group::~Group() {
  cancel();
  wait_until_empty();
}

Result<> Group::add(Runtime* runtime, const BodyType& type, void* body, const FiberOptions& options,
                    std::source_location where) {
  const auto create = [&](Scheduler& scheduler) -> Result<Fiber*> {
    Result<Fiber*> fiber = Fiber::create(scheduler, *this, type, body, options, where);
    if (!fiber) return fail(fiber.error().during("spawn", options.name));
    const std::lock_guard guard(lock_);
    if (cancelled_) (*fiber)->cancel();
    fibers_.push_back(**fiber);
    ++size_;
    return fiber;
  };

  if (runtime) {
    const Admission admission(runtime->scheduler());
    if (!admission.scheduler()) return fail(Errc::closed, "spawn: the runtime is not running");
    POLDER_TRY_ASSIGN(Fiber * fiber, create(*admission.scheduler()));
    admission.scheduler()->adopt_from_outside(*fiber);
    return {};
  }

  const Fiber* parent = current_fiber();
  if (!parent) return fail_during("spawn", Errc::not_in_fiber);
  POLDER_TRY_ASSIGN(Fiber * fiber, create(parent->scheduler()));
  parent->worker->processor().adopt(*fiber);
  parent->scheduler().idle().notify(Backlog::queued);
  return {};
}

void Group::remove(Fiber& fiber, Result<> outcome) {
  if (!outcome) [[unlikely]] {
    {
      const std::lock_guard guard(lock_);
      const bool was_asked_for = cancelled_ && outcome.error() == Errc::cancelled;
      if (!first_error_ && !was_asked_for) first_error_ = std::move(outcome).error();
    }
    cancel();
  }
  WakeList woken;
  const std::lock_guard guard(lock_);
  fibers_.remove(fiber);
  if (--size_ == 0) claim_all(joiners_, woken);
}

void Group::cancel() {
  WakeList woken;
  const std::lock_guard guard(lock_);
  if (std::exchange(cancelled_, true)) return;
  for (Fiber* fiber = fibers_.front(); fiber; fiber = decltype(fibers_)::after(*fiber)) {
    if (fiber->cancel()) woken.add(*fiber);
  }
}

// Cancellation travels down from here alone: a cancelled owner ends up in `join` or the destructor. So
// there is no tree of scopes to lock, and a group that outlives a request does not die with it.
Result<> Group::join() {
  Status waited;
  lock_.lock();
  while (size_ != 0 && waited) {
    WaitNode node;
    waited = wait_in(joiners_, node, lock_, {WaitKind::join});
    lock_.lock();
  }
  lock_.unlock();

  if (!waited) {
    cancel();
    wait_until_empty();
  }
  const std::lock_guard guard(lock_);
  if (first_error_) return fail(*first_error_);
  if (!waited) return fail_during("join", waited.error());
  return {};
}

void Group::wait_until_empty() {
  lock_.lock();
  while (size_ != 0) {
    WaitNode node;
    static_cast<void>(wait_in(joiners_, node, lock_, {.kind = WaitKind::join, .cancellable = false}));
    lock_.lock();
  }
  lock_.unlock();
}

std::size_t Group::size() const {
  const std::lock_guard guard(lock_);
  return size_;
}

}  // namespace polder
