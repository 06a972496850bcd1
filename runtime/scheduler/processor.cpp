#include "runtime/scheduler/processor.hpp"

#include <utility>

namespace polder::detail {

void Processor::push_all(WaiterQueue fibers) {
  const std::lock_guard guard(lock_);
  while (Waiter* fiber = fibers.pop_front()) queue_.push(*fiber);
}

void Processor::push_woken(WakeList& woken) {
  if (woken.size() == 0) return;
  const WaiterQueue fibers = woken.take();
  for (const Waiter* each = fibers.front(); each && events.is_on(); each = WaiterQueue::after(*each))
    record_wake(static_cast<const Fiber&>(*each), nullptr, TraceEvent::Waking::poller);
  push_all(fibers);
}

Fiber* Processor::pop_any(Random& random) {
  const std::lock_guard guard(lock_);
  return queue_.pop_any(random);
}

void Processor::let_children_overtake(const Fiber& parent) {
  const std::lock_guard guard(lock_);
  queue_.let_children_overtake(parent);
}

void Processor::pace(Time now, bool turns_are_slow) {
  const std::lock_guard guard(lock_);
  queue_.pace(now, turns_are_slow);
}

WaiterQueue Processor::steal() {
  const std::lock_guard guard(lock_);
  const WaiterQueue taken = queue_.steal();
  end_offer_if_empty();
  return taken;
}

bool Processor::is_out_of_work() {
  const std::lock_guard guard(lock_);
  return end_offer_if_empty();
}

bool Processor::end_offer_if_empty() {
  if (queue_.empty() && std::exchange(is_offered_, false)) offers_->remove(index_);
  return queue_.empty();
}

std::size_t Processor::poll(Duration timeout, WakeList& woken, std::span<Poller* const> others) {
  const std::size_t before = woken.size();
  if (others.empty()) {
    poller_->poll(timeout, woken);
  } else {
    poller_->poll_beside(others, timeout, woken);
  }
  polls_.add();
  polled_events_.add(woken.size() - before);
  return woken.size() - before;
}

void Processor::stand_in(Time due_by, WakeList& woken) {
  timers.fire(due_by, woken);
  if (!try_take_poller()) return;
  const std::size_t before = woken.size();
  poller_->poll_as_stand_in(woken);
  polls_.add();
  polled_events_.add(woken.size() - before);
  leave_poller();
}

void Processor::record_wake(const Fiber& fiber, const Fiber* waker, TraceEvent::Waking source) {
  if (fiber.cause() != WakeCause::event)
    source = fiber.cause() == WakeCause::timer ? TraceEvent::Waking::timer : TraceEvent::Waking::cancel;
  events.record({.kind = TraceEvent::Kind::wakes,
                 .detail = static_cast<std::uint8_t>(source),
                 .fiber = fiber.id,
                 .other = waker ? waker->id : 0});
}

// With the lock held.
inline void Processor::enrol(Fiber& fiber, const Fiber* parent) {
  fiber.home = this;
  fiber.parent_id = parent ? parent->id : 0;
  fiber.id = index_ + 1 + spawned_++ * processor_count_;  // Interleaved, so that processors share no counter.
  if (events.is_on()) [[unlikely]] {
    events.record({.kind = TraceEvent::Kind::spawns,
                   .detail = static_cast<std::uint8_t>(TraceEvent::Waking::thread),
                   .fiber = fiber.id,
                   .other = fiber.parent_id});
  }
  if (cancels_new_fibers_) fiber.cancel();
  registry_.push_back(fiber);
  ++fiber_count_;
}

bool Processor::adopt(Fiber& fiber, const Fiber* parent) {
  const std::lock_guard guard(lock_);
  enrol(fiber, parent);
  queue_.push(fiber);
  return offer();
}

void Processor::adopt_pending(Fiber& fiber, const Fiber& parent) {
  const std::lock_guard guard(lock_);
  enrol(fiber, &parent);
  ++pending_count_;
}

void Processor::end_pending(Fiber& fiber, Stack stack) {
  const std::lock_guard guard(lock_);
  fiber.set_stack(stack);
  --pending_count_;
}

void Processor::cancel_all() {
  WakeList woken;
  const std::lock_guard guard(lock_);
  cancels_new_fibers_ = true;
  for (Fiber* fiber = registry_.front(); fiber; fiber = decltype(registry_)::after(*fiber)) {
    if (fiber->cancel()) woken.add(*fiber);
  }
}

}  // namespace polder::detail
