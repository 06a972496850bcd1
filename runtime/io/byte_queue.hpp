#pragma once

#include <algorithm>
#include <mutex>
#include <polder/byte_buffer.hpp>
#include <vector>

#include "runtime/contract/platform.hpp"
#include "runtime/io/poll_desc.hpp"

namespace polder::detail {

/// A bounded queue of bytes between any fibers and plain threads. Its listeners wait with `PollDesc::retry`.
class ByteQueue {
 public:
  explicit ByteQueue(std::size_t capacity) : capacity_(capacity) {}

  /// From now on `desc` hears of new bytes, or in the write lane of new room, and of the end.
  void add_listener(PollDesc& desc, Lane lane) {
    const std::lock_guard guard(mutex_);
    listeners_.push_back({&desc, lane});
  }

  void remove_listener(PollDesc& desc) {
    const std::lock_guard guard(mutex_);
    std::erase_if(listeners_, [&](const Listener& listener) { return listener.desc == &desc; });
  }

  /// Fails with `would_block` if it is full, and with `broken_pipe` once it has ended.
  Result<std::size_t> put(Bytes bytes) {
    WakeList woken;
    const std::lock_guard guard(mutex_);
    if (has_ended_) return fail(Errc::broken_pipe);
    bytes = bytes.first(std::min(bytes.size(), capacity_ - bytes_.size()));
    if (bytes.empty()) return fail(Errc::would_block);
    bytes_.append(bytes);
    tell(Lane::read, woken);
    return bytes.size();
  }

  /// Gives zero once it is empty and has ended. Until then it fails with `would_block` if it is empty.
  Result<std::size_t> take(std::span<std::byte> into) {
    WakeList woken;
    const std::lock_guard guard(mutex_);
    if (bytes_.empty() && !has_ended_) return fail(Errc::would_block);
    if (bytes_.empty() && is_cut_) return fail(Errc::connection_reset);
    const std::size_t count = bytes_.take(into);
    tell(Lane::write, woken);
    return count;
  }

  /// Fails with `would_block` where `take` would.
  Result<> check_readable() {
    const std::lock_guard guard(mutex_);
    if (bytes_.empty() && !has_ended_) return fail(Errc::would_block);
    return {};
  }

  /// With `is_cut`, `take` fails in place of giving zero, unless the queue had ended already.
  void end(bool is_cut = false) {
    WakeList woken;
    const std::lock_guard guard(mutex_);
    if (!std::exchange(has_ended_, true)) is_cut_ = is_cut;
    tell(Lane::read, woken);
    tell(Lane::write, woken);
  }

 private:
  struct Listener {
    PollDesc* desc;
    Lane lane;
  };

  void tell(Lane lane, WakeList& woken) {
    Events events = Events::in(lane);
    (lane == Lane::read ? events.input_ended : events.output_ended) = has_ended_;
    for (const Listener& listener : listeners_) {
      if (listener.lane == lane) listener.desc->notify(events, woken);
    }
  }

  const std::size_t capacity_;
  platform::Mutex mutex_;  // Guards all below.
  ByteBuffer bytes_;
  bool has_ended_ = false;
  bool is_cut_ = false;
  std::vector<Listener> listeners_;
};

}  // namespace polder::detail
