#pragma once

#include "runtime/io/poll_desc.hpp"

namespace polder::detail {

/// Ends a turn that the caller has taken, however the caller leaves.
class HeldTurn {
 public:
  HeldTurn(PollDesc& desc, Lane lane) : desc_(desc), lane_(lane) {}
  HeldTurn(const HeldTurn&) = delete;
  HeldTurn& operator=(const HeldTurn&) = delete;
  ~HeldTurn() { desc_.end_turn(lane_); }

 private:
  PollDesc& desc_;
  Lane lane_;
};

/// Wakes the calls in progress on a stream, waits for them to leave, and then calls `release`.
template <class Release>
void close_in_turn(PollDesc& desc, Release release) {
  // A call that this wakes may go on to destroy the stream. That closes it too, and so waits for this turn.
  desc.force_turn(Lane::control);
  const HeldTurn turn(desc, Lane::control);
  desc.close_transfers();
  release();
}

}  // namespace polder::detail
