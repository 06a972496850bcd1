// A fiber that waits for a `Trigger`, and has no stack yet. It is a `Waiter` like any other, with its nodes in its
// record. Those who spawn and pick it take the steps that a fiber takes for itself before and after it parks.
#include <mutex>
#include <utility>

#include "runtime/scheduler/scheduler.hpp"
#include "runtime/scheduler/worker.hpp"

namespace polder::detail {

namespace {

constexpr std::chrono::milliseconds pause_without_a_stack(50);

}  // namespace

void Fiber::wait_for(const Trigger& trigger, Worker& caller) { wait_for(trigger, caller, by_owner); }

void Fiber::wait_for(const Trigger& trigger, Worker& caller, Reasons ends_wait) {
  WakeList woken;
  describe_wait({.kind = trigger.is_external_ ? WaitKind::read : WaitKind::event, .deadline = trigger.deadline_},
                caller.recent_time());
  on_thread.store(true, std::memory_order_relaxed);  // So whoever claims it meanwhile cannot start it.
  bool has_fired = trigger.deadline_ <= caller.recent_time();
  if (!arm(ends_wait)) {
    woken.add(*this);
  } else {
    for (std::size_t index = 0; index < trigger.sources_.size() && !has_fired; ++index) {
      const auto [event, times_set] = trigger.sources_[index];
      if (!event) break;
      const std::lock_guard guard(event->lock);
      has_fired = event->times_set != times_set;
      if (has_fired) break;
      block_->events[index] = event;
      event->waiters.push_back(block_->nodes[index] = {{}, this, &event->lock});
    }
    if (has_fired && claim(WakeCause::event)) woken.add(*this);
    if (!has_fired && trigger.deadline_ != Deadline::never()) caller.start_timer(timer, trigger.deadline_.time());
  }
  on_thread.store(false, std::memory_order_release);
}

bool Fiber::try_to_start(Worker& picker) {
  if (timer.heap) TimerHeap::stop(timer);
  for (std::size_t index = 0; index < block_->nodes.size(); ++index) {
    WaitNode& node = block_->nodes[index];
    EventCore* const event = std::exchange(block_->events[index], nullptr);
    if (event && !node.served && !node.refused) leave(event->waiters, node);
  }

  if (const Result<std::byte*> start = picker.stacks().take(block_->stack_size)) {
    home->end_pending(*this, {*start, block_->stack_size});
    platform::prepare_context(context, stack_, stack_.data() + stack_.size(), &Fiber::run, this);
    return true;
  }
  // Its owner may hold the very stack that it lacks, and be waiting for it to end.
  if (is_cancelled() && !block_->has_destructor && !inheritance.bindings) {
    TimerHeap::forget(timer);
    leave_group();
    home->end_pending(*this, {});
    scheduler_.unregister(*this);
    destroy();
  } else {
    wait_for(Trigger(pause_without_a_stack), picker, 0);
  }
  return false;
}

}  // namespace polder::detail
