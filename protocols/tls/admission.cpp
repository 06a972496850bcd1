#include "tls/admission.hpp"

#include <algorithm>
#include <polder/fiber.hpp>
#include <polder/inspect.hpp>

namespace polder::tls::detail {

namespace {
constexpr std::chrono::milliseconds long_wait(50);
}

Result<> Admission::Place::enter() {
  POLDER_TRY_ASSIGN(auto first_in_queue, admission_.queue_.acquire());
  // Only now, since a client or a server may be made before the runtime is.
  if (!std::exchange(admission_.has_turns_, true)) {
    admission_.turns_.release(std::max<std::size_t>(static_cast<std::size_t>(counters().processors), 1));
  }
  POLDER_TRY(wait_for_place());
  has_waited_long_ = Clock::now() - came_at_ >= long_wait;
  return take_turn(std::move(first_in_queue));
}

void Admission::Place::note_given_up() {
  if (has_waited_long_) admission_.queue_.note_gave_up(came_at_);
}

Result<> Admission::Place::wait_for_place() {
  std::list<Place*>& places = admission_.places_;
  std::unique_lock held(admission_.mutex_);
  while (places.size() >= admission_.most_places_) {
    Place& oldest = *places.front();
    if (oldest.safe_until_.has_passed()) {
      oldest.was_taken_ = true;
      oldest.transport_.abort();
      places.pop_front();
      continue;
    }
    Result<> freed = with_timeout(oldest.safe_until_, [&] { return admission_.place_freed_.wait(held); });
    if (!freed && freed.error() != Errc::timed_out) return freed;
  }
  entry_ = places.insert(places.end(), this);
  safe_until_ = grace_period;
  has_entered_ = true;
  return {};
}

Result<> Admission::Place::wait_for_turn() { return take_turn({}); }

Result<> Admission::Place::take_turn(std::unique_lock<support::AdmissionQueue> first_in_queue) {
  const bool is_crowded = !admission_.turns_.try_acquire();
  if (is_crowded) POLDER_TRY(admission_.turns_.acquire());
  has_turn_ = true;
  if (first_in_queue) first_in_queue.unlock();
  // After a yield only the fibers that are ready have run. A sleep lets the poller find those that could be.
  Result<> resumed = is_crowded ? sleep(std::chrono::nanoseconds(1)) : yield();
  return resumed || resumed.error() == Errc::not_in_fiber ? Result<>() : resumed;
}

void Admission::Place::end_turn() {
  if (std::exchange(has_turn_, false)) admission_.turns_.release();
}

Result<> Admission::Place::leave() {
  end_turn();
  if (!std::exchange(has_entered_, false)) return {};
  const std::lock_guard guard(admission_.mutex_);
  if (was_taken_) return fail(Errc::limit_reached, "the peer was slow, and others waited for one of `max_handshakes`");
  admission_.places_.erase(entry_);
  admission_.place_freed_.notify_one();
  return {};
}

}  // namespace polder::tls::detail
