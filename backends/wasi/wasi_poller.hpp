#pragma once

#include <cstdint>
#include <optional>
#include <polder/allocating.hpp>
#include <polder/detail/invoke.hpp>
#include <polder/detail/list.hpp>
#include <vector>

#include "runtime/contract/poller.hpp"
#include "runtime/io/poll_desc.hpp"

namespace polder::detail {

// What the pollers of preview 1 and WASI 0.2 share. Their hosts keep no registrations: each poll passes a list, costs
// time for every entry, and is level-triggered. So a socket is on the list only while a fiber waits for
// it, and those that have waited long are polled less often than the rest.
//
// The poller makes a parked fiber's call for it, and wakes it only with the result. False events then cost no
// switch. And a batch's host calls run back to back, and then its fibers, which keeps the code of each in
// the CPU's caches: unwinding and rewinding are several times slower straight after a system call.
class WasiPoller : public Poller {
 public:
  /// One entry of that list.
  struct Watch : Link<> {
    std::uint32_t source = 0;  // A descriptor or a pollable.
    Lane lane = Lane::read;
    PollDesc* desc = nullptr;  // Null if the backend itself is waiting.
    Time since{};
    std::optional<Callback> attempt;  // Sets `is_done` unless the call would block.
    bool is_done = false;
    List<Watch>* list = nullptr;
  };

  /// When a call's first attempt is made.
  enum class Start : std::uint8_t { now, when_ready, with_batch };

  /// Calls `attempt`, which must not park, until it gives anything but `would_block`. Meanwhile the fiber
  /// is parked and `source` is watched.
  template <class Attempt>
  auto retry(PollDesc& desc, Lane lane, std::uint32_t source, Attempt attempt, Start start = Start::now)
      -> decltype(attempt()) {
    std::optional<decltype(attempt())> outcome;
    Watch watch{{}, source, lane, &desc, last_poll_};
    const auto try_once = [&] {
      outcome.emplace(allocating(attempt));
      watch.is_done = *outcome || outcome->error() != Errc::would_block;
    };
    watch.attempt.emplace(try_once);
    if (const Status status = complete(watch, start); !status) return fail(status.error());
    return *std::move(outcome);
  }

  /// The start for a write: with those of the other fibers that the last poll woke, if there are several.
  Start start_of_write() {
    if (batch_left_ == 0) return Start::now;
    --batch_left_;
    return Start::with_batch;
  }

  /// Makes the calls that wait for their batch. Returns whether there were any.
  bool run_postponed(WakeList& woken);

  void poll(Duration timeout, WakeList& woken) final;

  /// With one thread, nobody can call this during a poll.
  void wake() final {}

  /// A poll cannot fail, so whoever will `add` watches first claims room for them in its lists.
  Result<> claim_room(std::size_t watches);
  void release_room(std::size_t watches) { claimed_ -= watches; }

  /// Lists the watch until its next event. Both do nothing if there is nothing to do.
  void add(Watch& watch);
  void remove(Watch& watch);

 protected:
  using Batch = std::vector<Watch*>;

  /// Waits up to `timeout` for any of the watches, which may be none, and calls `fire` for those ready. An accept that
  /// `fire` makes claims room, which may move the batch and all that `reserve` grows. So it keeps only indices into
  /// them.
  virtual void poll_host(const Batch& watches, Duration timeout, WakeList& woken) = 0;

  /// After this, `poll_host` allocates nothing for so many watches.
  virtual void reserve(std::size_t watches) = 0;

  void fire(Watch& watch, WakeList& woken);

 private:
  Status complete(Watch& watch, Start start);
  [[nodiscard]] Clock::duration quiet_period() const;

  List<Watch> busy_;
  List<Watch> quiet_;
  List<Watch> postponed_;
  std::size_t quiet_count_ = 0;
  std::size_t claimed_ = 0;
  std::size_t batch_left_ = 0;
  Time last_poll_ = platform::now();
  Time next_full_poll_{};
  Batch batch_;
};

}  // namespace polder::detail
