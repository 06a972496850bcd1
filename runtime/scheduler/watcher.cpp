#include "runtime/scheduler/watcher.hpp"

#include <polder/catching.hpp>
#include <polder/fiber.hpp>
#include <utility>

#include "runtime/scheduler/worker.hpp"

namespace polder::detail {

Watcher::Watcher(Fiber& fiber, Waiter::Reasons reason, const Watch* watch)
    : fiber_(fiber),
      outer_(std::exchange(fiber.watcher, this)),
      reason_(reason),
      outer_heeded_(std::exchange(fiber.heeded, static_cast<std::uint16_t>(fiber.heeded | reason))),
      watch_(watch),
      bindings_(fiber.inheritance.bindings) {}

Watcher::~Watcher() {
  fiber_.watcher = outer_;
  fiber_.heeded = outer_heeded_;
  group_.reset();
  fiber_.withdraw(reason_);
}

void Watcher::spawn() {
  if (outer_) outer_->start();
  if (!watch_) return;
  const auto run = [this] {
    current_fiber()->inheritance.bindings = bindings_;
    if (watch_->run()) cancel_work();
  };
  // The fiber is on its way to park, where nothing may throw.
  has_failed_ = !catching([&] {
    Group& group = group_.emplace();
    return group.spawn_when(watch_->when ? watch_->when() : Trigger(), run, {.name = "watcher", .inherits = false});
  });
  if (has_failed_) cancel_work();
}

void Watcher::cancel_work() const {
  WakeList woken;
  if (fiber_.cancel(reason_)) woken.add(fiber_);
}

namespace {

template <class Work>
Result<> with_next_reason(std::string_view operation, const Watcher::Watch* watch, Work work) {
  Fiber* fiber = current_fiber();
  if (!fiber) return fail_during(operation, Errc::not_in_fiber);
  const Waiter::Reasons reason = (fiber->watcher ? fiber->watcher->reason() : Waiter::by_owner) << 1U;
  if (!(reason & Waiter::all_reasons))
    return fail(Error(Errc::limit_reached, "calls nest at most 14 deep").during(operation));
  Watcher watcher(*fiber, reason, watch);  // NOLINT(misc-const-correctness): the fiber changes it through its pointer.
  work(watcher);
  return {};
}

}  // namespace

Result<> run_watched(const std::function<Trigger()>& when, const std::function<Result<>()>& watch, Callback work,
                     bool& lacked_memory) {
  const Watcher::Watch both{when, watch};
  return with_next_reason("with_watcher", &both, [&](const Watcher& watcher) {
    work();
    lacked_memory = watcher.has_failed();
  });
}

Result<> run_cancellable(const std::function<void(Callback cancel)>& work) {
  return with_next_reason("with_stop_token", nullptr, [&](const Watcher& watcher) {
    const auto cancel = [&] { watcher.cancel_work(); };
    work(cancel);
  });
}

}  // namespace polder::detail
