#pragma once

#include <atomic>
#include <cstdint>
#include <polder/detail/spin_lock.hpp>
#include <polder/time.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace polder::detail {

class RunOrder;

struct TraceEvent {
  enum class Kind : std::uint8_t {
    spawns,  // `other` is the parent.
    wakes,   // `other` is the waker, and `detail` a `Waking`.
    runs,
    waits,  // `detail` is a `WaitKind`.
    yields,
    ends,         // With its name.
    stalls,       // `other` is how many nanoseconds it has held its thread.
    enters_span,  // With the span's name.
    leaves_span,
    // In these, `fiber` is how many fibers the worker got.
    polls,  // `other` is how many nanoseconds it took.
    steals,
    // `detail` bytes of the next event's name, in the place of `fiber` and `other`.
    text,
  };
  enum class Waking : std::uint8_t { timer, cancel, poller, thread };

  Kind kind;
  std::uint8_t detail = 0;
  std::uint16_t worker = 0;
  std::uint64_t fiber = 0;
  std::uint64_t other = 0;
  Time time{};
};

struct NamedEvent : TraceEvent {
  std::string name;
  std::size_t place;  // Keeps the order of events that have the same time.
};

/// The latest events of one processor. Any thread may use it, and under any other lock.
class EventRing {
 public:
  [[nodiscard]] bool is_on() const { return is_on_.load(std::memory_order_relaxed); }

  void start(const RunOrder& clock, std::vector<TraceEvent> room);
  void stop() { is_on_.store(false, std::memory_order_relaxed); }

  /// Stamps it with the time.
  void record(TraceEvent event, std::string_view name = {});

  /// Appends its events, oldest first. Gives the time from which none is missing.
  Time copy_to(std::vector<NamedEvent>& events);

  /// Changes with each event.
  [[nodiscard]] std::uint64_t total();

 private:
  TraceEvent& next_place();

  std::atomic<bool> is_on_{false};
  SpinLock lock_;  // Guards all below.
  const RunOrder* clock_ = nullptr;
  std::vector<TraceEvent> events_;
  std::size_t next_ = 0;
  std::uint64_t total_ = 0;
};

}  // namespace polder::detail
