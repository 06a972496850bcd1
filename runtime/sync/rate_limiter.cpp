#include <algorithm>
#include <mutex>
#include <polder/rate_limiter.hpp>

#include "runtime/scheduler/wait.hpp"

namespace polder {

using namespace detail;

namespace {
using FractionalSeconds = std::chrono::duration<double>;
}

RateLimiter::RateLimiter(double per_second, std::size_t burst)
    : per_second_(per_second > 0 ? per_second : 0), burst_(static_cast<double>(burst)), tokens_(burst_) {}

// The first waiter then passes its place on, and each of the others finds the limiter dying.
RateLimiter::~RateLimiter() { evict(first_, lock_); }

// The clock is first read here, since the limiter may be made before the run whose clock counts. Waiters' tokens may
// pass the burst, so that a waiter which wakes late costs the others nothing.
void RateLimiter::refill() {
  const Time now = Clock::now();
  if (now > refilled_at_) tokens_ += FractionalSeconds(now - refilled_at_).count() * per_second_;
  tokens_ = std::min(tokens_, burst_ + static_cast<double>(wanted_));
  if (now > refilled_at_ || refilled_at_ == Time::max()) refilled_at_ = now;
}

bool RateLimiter::try_acquire(std::size_t tokens) {
  const std::lock_guard guard(lock_);
  refill();
  if (tokens_ - static_cast<double>(wanted_) < static_cast<double>(tokens)) return false;
  tokens_ -= static_cast<double>(tokens);
  return true;
}

Result<> RateLimiter::acquire(std::size_t tokens) {
  if (static_cast<double>(tokens) > burst_)
    return fail(Errc::invalid_argument, "acquire: that is more tokens than the limiter's burst");
  const LockHold hold(lock_);
  std::unique_lock guard(lock_);
  refill();
  wanted_ += tokens;
  guard.unlock();

  const Result<> placed = first_place_.acquire();
  const Result<> waited = placed ? wait_for(static_cast<double>(tokens)) : placed;
  guard.lock();
  refill();
  wanted_ -= tokens;
  if (waited) tokens_ -= static_cast<double>(tokens);
  guard.unlock();
  if (placed) first_place_.release();
  return waited ? waited : fail(Error(waited.error().code()).during("acquire from a rate limiter"));
}

Result<> RateLimiter::wait_for(double tokens) {
  std::unique_lock guard(lock_);
  refill();
  const double lack = tokens - tokens_;
  if (lock_.is_dying) return fail(Errc::closed);
  if (lack <= 0) return {};
  const Duration wait = per_second_ == 0 ? Duration::forever() : FractionalSeconds(lack / per_second_);
  WaitNode node;
  const Status status = wait_in(first_, node, *guard.release(), {.kind = WaitKind::sleep, .deadline = wait});
  if (status.error() != Errc::timed_out) return fail(status.error());
  return {};
}

}  // namespace polder
