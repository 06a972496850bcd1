#include <mutex>
#include <polder/event.hpp>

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

Result<> Event::wait(Deadline until) {
  Status status = checkpoint_in(core_.lock);
  if (status) status = core_.wait({.kind = WaitKind::event, .deadline = until});
  if (!status) return fail_during("wait for an event", status.error());
  return {};
}

}  // namespace polder
