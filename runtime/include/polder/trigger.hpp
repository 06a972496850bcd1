#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <polder/detail/access.hpp>
#include <polder/time.hpp>

namespace polder {

namespace detail {

struct EventCore;
class Fiber;

/// It has fired once the event has been set again.
struct TriggerSource {
  EventCore* event = nullptr;
  std::uint32_t times_set = 0;
};

}  // namespace detail

/// Something that can be waited for without a stack, for `Group::spawn_when`. `Stream::when_readable` and
/// `Event::when_set` make one. It never fires late, but it may fire early, so the fiber that it starts still makes the
/// real call. Use it once, and while its stream or event exists.
class Trigger {
 public:
  /// An empty one, from something that has no triggers. A fiber then starts at once.
  Trigger() = default;
  /// Fires at that time. `Trigger(0s)` has fired already.
  explicit Trigger(Deadline deadline) : deadline_(deadline), is_empty_(false) {}

  explicit operator bool() const { return !is_empty_; }

  /// Fires with the first of the two, and is empty if either is. It has room for two streams or events, and with more
  /// it fires at once.
  friend Trigger operator|(Trigger first, const Trigger& second) {
    first.deadline_ = std::min(first.deadline_, second.deadline_);
    first.is_empty_ |= second.is_empty_;
    first.is_external_ |= second.is_external_;
    for (const detail::TriggerSource& source : second.sources_) {
      if (source.event && first.sources_[1].event) first.deadline_ = Time();
      if (source.event) first.sources_[first.sources_[0].event ? 1 : 0] = source;
    }
    return first;
  }

 private:
  friend struct detail::Access;
  friend class detail::Fiber;

  Trigger(detail::TriggerSource source, Deadline deadline, bool is_external)
      : sources_{source}, deadline_(deadline), is_empty_(false), is_external_(is_external) {}

  std::array<detail::TriggerSource, 2> sources_{};
  Deadline deadline_ = Deadline::never();
  bool is_empty_ = true;
  bool is_external_ = false;  // The outside world can fire it, which the deadlock check needs to know.
};

}  // namespace polder
