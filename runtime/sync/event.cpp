#include <mutex>
#include <polder/event.hpp>
#include <polder/fiber.hpp>

#include "runtime/scheduler/worker.hpp"

namespace polder {

using namespace detail;

Event::~Event() { evict(core_.waiters, core_.lock); }

void Event::reset() {
  const std::lock_guard guard(core_.lock);
  core_.is_set = false;
}

bool Event::is_set() const {
  const std::lock_guard guard(core_.lock);
  return core_.is_set;
}

Trigger Event::when_set() const {
  const std::lock_guard guard(core_.lock);
  if (core_.is_set) return Trigger(Time());
  return Access::make<Trigger>(TriggerSource{&core_, core_.times_set}, Deadline::never(), false);
}

Result<> Event::wait(Deadline until) {
  // The checkpoint comes last. A fiber that gave way there first could miss a `set` that a `reset` follows.
  const Status status = is_cancelled() ? Errc::cancelled : core_.wait({.kind = WaitKind::event, .deadline = until});
  static_cast<void>(checkpoint());
  if (!status) return fail_during("wait for an event", status.error());
  return {};
}

}  // namespace polder
