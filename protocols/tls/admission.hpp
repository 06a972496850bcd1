#pragma once

#include <list>
#include <polder/stream.hpp>
#include <polder/sync.hpp>

#include "support/admission_queue.hpp"

namespace polder::tls::detail {

/// Keeps handshakes from crowding out the other fibers, and each other.
///
/// A handshake holds a place from its start to its end, which bounds memory. It holds a turn only while it computes, so
/// a slow peer holds none. There is a turn for each processor, and a fiber with one first lets the others run. So an
/// established connection waits for one step of one handshake, however many have come. Newcomers have a queue of their
/// own, so that those already inside finish first. Under overload it serves the newest, and drops the oldest.
class Admission {
 public:
  class Place;

  /// While others wait, a handshake keeps its place for this long, and a newcomer its place in a full queue.
  static constexpr std::chrono::seconds grace_period{1};

  explicit Admission(std::size_t places) : most_places_(places), queue_(places, grace_period) {}

 private:
  const std::size_t most_places_;
  Semaphore turns_;

  support::AdmissionQueue queue_;  // Guards the next. Taken before `mutex_`.
  bool has_turns_ = false;

  Mutex mutex_;  // Guards the rest.
  Condition place_freed_;
  std::list<Place*> places_;  // The oldest first.
};

class Admission::Place {
 public:
  /// `transport` is aborted if a newcomer takes the place.
  Place(Admission& admission, Stream& transport) : admission_(admission), transport_(transport) {}
  Place(const Place&) = delete;
  Place& operator=(const Place&) = delete;
  ~Place() { static_cast<void>(leave()); }

  /// Waits for the place, and for a first turn.
  [[nodiscard]] Result<> enter();
  [[nodiscard]] Result<> wait_for_turn();
  void end_turn();
  /// Whether it has been in the queue long enough for its peer to give up.
  [[nodiscard]] bool has_waited_long() const { return has_waited_long_; }
  /// The handshake has run out of time, or its peer has left.
  void note_given_up();

  /// Fails if a newcomer has taken it.
  [[nodiscard]] Result<> leave();

 private:
  Result<> wait_for_place();
  Result<> take_turn(std::unique_lock<support::AdmissionQueue> first_in_queue);

  Admission& admission_;
  Stream& transport_;
  const Time came_at_ = Clock::now();
  bool has_waited_long_ = false;
  bool has_turn_ = false;
  bool has_entered_ = false;

  // The admission's `mutex_` guards these.
  std::list<Place*>::iterator entry_;
  Deadline safe_until_ = Deadline::never();
  bool was_taken_ = false;
};

}  // namespace polder::tls::detail
