// How a worker passes its thread from fiber to fiber. It is inline because every call that is still open
// at a switch costs time: a return to predict natively, and a frame to save and restore on wasm.
#pragma once

#include <utility>

#include "runtime/scheduler/scheduler.hpp"
#include "runtime/scheduler/worker.hpp"

namespace polder::detail {

// Operations that a fiber may finish without parking before it must let the others run. Larger saves
// switches on a busy socket, and smaller bounds the wait of the rest. The figure is Tokio's.
inline constexpr int budget_per_turn = 128;

inline void Worker::note_turn(TraceEvent::Kind kind, const Fiber& fiber) {
  if (processor_.events.is_on()) [[unlikely]] {
    record_turn(kind, fiber);
  }
}

[[gnu::always_inline]] inline void Worker::park() {
  note_turn(TraceEvent::Kind::waits, *fiber());
  switch_from(*fiber(), tick_is_due() ? nullptr : processor_.pop());
}

inline void Worker::yield(bool with_tick) {
  Fiber& self = *fiber();
  note_turn(TraceEvent::Kind::yields, self);
  if (with_tick) ask_for_tick();
  Fiber* next = nullptr;
  if (tick_is_due()) {
    processor_.push_yielding(self);
  } else {
    next = processor_.rotate(self);
  }
  switch_from(self, next);
}

inline platform::Context& Worker::end_fiber() {
  Fiber& self = *fiber();
  note_turn(TraceEvent::Kind::ends, self);
  previous_ = &self;
  previous_has_ended_ = true;
  fiber_.store(nullptr, std::memory_order_release);  // Before the registry lets go: see `fiber()`.
  scheduler_.unregister(self);
  return hand_thread_to(tick_is_due() ? nullptr : processor_.pop());
}

[[gnu::always_inline]] inline void Worker::switch_from(Fiber& self, Fiber* next) {
  if (next && next == &self) {  // Without the first test, GCC 12 warns of a null `self`.
    begin_turn(self);
    return;
  }
  previous_ = &self;
  const int own_errno = *errno_;
  platform::switch_context(self.context, hand_thread_to(next));
  if constexpr (platform::has_threads) {
    while (self.inspection) [[unlikely]] {
      (*std::exchange(self.inspection, nullptr))();
    }
  }
  self.worker->finish_switch();
  *self.worker->errno_ = own_errno;
}

inline platform::Context& Worker::hand_thread_to(Fiber* next) {
  // Waiting here for `next` to leave its thread could deadlock, if that thread has picked the fiber that
  // is still on this one. The worker's loop can wait safely. It also passes on a fiber that is pinned elsewhere, and
  // starts a pending one.
  if (next && (next->on_thread.load(std::memory_order_acquire) || !may_run(*next) || next->is_pending())) [[unlikely]] {
    picked_ = std::exchange(next, nullptr);
  }
  if (!next) {
    fiber_.store(nullptr, std::memory_order_release);
    return context_;
  }
  begin_turn(*next);
  return next->context;
}

inline void Worker::begin_turn(Fiber& fiber) {
  fiber.on_thread.store(true, std::memory_order_relaxed);
  fiber.worker = this;
  fiber.budget = budget_per_turn;
  fiber_.store(&fiber, std::memory_order_release);
  note_turn(TraceEvent::Kind::runs, fiber);
  turns_.add();
  processor_.switches.add();
}

inline void Worker::finish_switch() {
  Fiber* previous = std::exchange(previous_, nullptr);
  if (!previous) return;
  if (std::exchange(previous_has_ended_, false)) {
    stacks_.give_back(previous->destroy());
  } else {
    previous->on_thread.store(false, std::memory_order_release);
  }
}

}  // namespace polder::detail
