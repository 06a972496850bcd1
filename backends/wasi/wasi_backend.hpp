#pragma once

#include <cstdint>
#include <polder/detail/list.hpp>
#include <span>
#include <vector>

#include "runtime/contract/backend.hpp"

namespace polder::detail {

// What the two WASI backends share. Their hosts keep no registrations: each poll passes a list, costs
// time for every entry, and is level-triggered. So a socket is on the list only while a fiber waits for
// it, and those that have waited long are polled less often than the rest.
class WasiBackend : public Backend {
 public:
  /// One entry of that list.
  struct Watch : Link<> {
    std::uint32_t source = 0;  // A descriptor or a pollable.
    Lane lane = Lane::read;
    PollDesc* desc = nullptr;  // Null if the backend itself is waiting.
    Time since{};
    List<Watch>* list = nullptr;
  };

  /// `PollDesc::retry`, with `source` watched while the fiber is parked. With `park_first` it waits for
  /// an event before the first attempt.
  template <class Attempt>
  auto retry(PollDesc& desc, Lane lane, std::uint32_t source, Attempt attempt, bool park_first = false)
      -> decltype(attempt()) {
    Watch watch{{}, source, lane, &desc, last_poll_};
    if (park_first) {
      add(watch);
      // Whatever ends the wait, try once: bytes that came in time may not have been polled for yet.
      static_cast<void>(desc.wait(lane));
    }
    auto result = desc.retry(lane, [&] {
      auto outcome = attempt();
      if (!outcome && outcome.error() == Errc::would_block) add(watch);
      return outcome;
    });
    remove(watch);
    return result;
  }

  void poll(Duration timeout, WakeList& woken) final;

  /// With one thread, nobody can call this during a poll.
  void wake() final {}

  /// Lists the watch until its next event. Both do nothing if there is nothing to do.
  void add(Watch& watch);
  void remove(Watch& watch);

 protected:
  /// Waits up to `timeout` for any of the watches, which may be none, and calls `fire` for those ready.
  virtual void poll_host(std::span<Watch*> watches, Duration timeout, WakeList& woken) = 0;

  void fire(Watch& watch, WakeList& woken);

 private:
  [[nodiscard]] Clock::duration quiet_period() const;

  List<Watch> busy_;
  List<Watch> quiet_;
  std::size_t quiet_count_ = 0;
  Time last_poll_ = platform::now();
  Time next_full_poll_{};
  std::vector<Watch*> batch_;
};

}  // namespace polder::detail
