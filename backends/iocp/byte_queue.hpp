#pragma once

#include <algorithm>
#include <deque>
#include <mutex>
#include <vector>

#include "runtime/contract/backend.hpp"

namespace polder::detail {

/// Bytes on their way to a handle from a fiber or a plain thread. Every change wakes all its listeners, which
/// wait with `PollDesc::retry`.
class ByteQueue {
 public:
  static constexpr std::size_t capacity = std::size_t{64} * 1024;

  void add_listener(PollDesc& desc) {
    const std::lock_guard guard(mutex_);
    listeners_.push_back(&desc);
  }

  void remove_listener(PollDesc& desc) {
    const std::lock_guard guard(mutex_);
    std::erase(listeners_, &desc);
  }

  /// Fails with `would_block` if it is full, and with `broken_pipe` once it has ended.
  Result<std::size_t> put(Bytes bytes) {
    WakeList woken;
    const std::lock_guard guard(mutex_);
    if (has_ended_) return fail(Errc::broken_pipe);
    bytes = bytes.first(std::min(bytes.size(), capacity - bytes_.size()));
    if (bytes.empty()) return fail(Errc::would_block);
    bytes_.insert(bytes_.end(), bytes.begin(), bytes.end());
    tell({.read = true}, woken);
    return bytes.size();
  }

  /// Gives zero once it is empty and has ended. Until then it fails with `would_block` if it is empty.
  Result<std::size_t> take(std::span<std::byte> into) {
    WakeList woken;
    const std::lock_guard guard(mutex_);
    if (bytes_.empty() && !has_ended_) return fail(Errc::would_block);
    const std::size_t count = std::min(into.size(), bytes_.size());
    const auto last = bytes_.begin() + static_cast<std::ptrdiff_t>(count);
    std::copy(bytes_.begin(), last, into.begin());
    bytes_.erase(bytes_.begin(), last);
    tell({.write = true}, woken);
    return count;
  }

  void end() {
    WakeList woken;
    const std::lock_guard guard(mutex_);
    has_ended_ = true;
    tell({.read = true, .write = true}, woken);
  }

 private:
  void tell(Events events, WakeList& woken) {
    for (PollDesc* listener : listeners_) listener->notify(events, woken);
  }

  std::mutex mutex_;  // Guards all below.
  std::deque<std::byte> bytes_;
  bool has_ended_ = false;
  std::vector<PollDesc*> listeners_;
};

/// A handle that listens to a queue, and reads from it.
class QueueHandle : public Handle {
 public:
  QueueHandle(Backend& backend, std::shared_ptr<ByteQueue> queue)
      : Handle(backend, backend.new_desc()), queue_(std::move(queue)) {
    queue_->add_listener(desc());
  }

  Result<std::size_t> read(std::span<std::byte> into) override {
    return desc().retry(Lane::read, [&] { return queue_->take(into); });
  }

  void release() override { queue_->remove_listener(desc()); }

 protected:
  [[nodiscard]] ByteQueue& queue() const { return *queue_; }

 private:
  std::shared_ptr<ByteQueue> queue_;
};

}  // namespace polder::detail
