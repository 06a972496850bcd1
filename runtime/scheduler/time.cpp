#include <polder/fiber.hpp>
#include <polder/ticker.hpp>
#include <polder/time.hpp>

#include "runtime/scheduler/scheduler.hpp"
#include "runtime/scheduler/worker.hpp"

namespace polder {

namespace {

Time saturating_add(Time time, Duration length) {
  return length.value() >= Time::max() - time ? Time::max() : time + length.value();
}

}  // namespace

Time Clock::now() noexcept {
  const detail::Worker* worker = platform::current_worker();
  return worker ? worker->scheduler().now() : platform::now();
}

Deadline::Deadline(Duration from_now)
    : time_(from_now == Duration::forever() ? Time::max() : saturating_add(Clock::now(), from_now)) {}

Result<> Ticker::wait() {
  POLDER_TRY(sleep(next_));
  advance();
  return {};
}

void Ticker::advance() {
  if (period_ == Duration()) return;
  const Time now = Clock::now();
  next_ = saturating_add(now - (now - next_.time()) % period_.value(), period_);
}

}  // namespace polder
