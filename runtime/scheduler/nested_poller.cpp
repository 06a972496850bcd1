#include "runtime/scheduler/nested_poller.hpp"

#include "runtime/scheduler/worker_switch.hpp"

namespace polder::detail {

NestedPoller::NestedPoller(Worker& outer) : outer_(outer) { platform::set_current_worker(nullptr); }

NestedPoller::~NestedPoller() { platform::set_current_worker(&outer_); }

void NestedPoller::poll(Duration timeout, WakeList& /*woken*/) {
  Worker* const inner = platform::current_worker();
  platform::set_current_worker(&outer_);
  if (timeout == Duration()) {
    outer_.yield(true);
  } else {
    park(timeout);
  }
  while (outer_.scheduler().nesting == Scheduler::Nesting::exiting) park(Deadline::never());
  platform::set_current_worker(inner);
}

void NestedPoller::park(Deadline until) {
  woken_.is_set = false;
  static_cast<void>(woken_.wait({WaitKind::blocking_call, false, until}));
}

// With one thread, a call from outside the run finds its worker parked.
void NestedPoller::wake() { woken_.set(); }

}  // namespace polder::detail
