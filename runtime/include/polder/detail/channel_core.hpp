#pragma once

#include <cstddef>
#include <polder/detail/spin_lock.hpp>
#include <polder/detail/wait_list.hpp>
#include <polder/error.hpp>
#include <polder/time.hpp>
#include <span>

namespace polder::detail {

class ChannelCore;
class WakeList;

/// One send or receive. Sends point `item` at a `T`, and receives at an empty `std::optional<T>`.
struct Transfer : WaitNode {
  ChannelCore* channel = nullptr;  // Null in a `select` case that waits for `deadline` instead.
  void* item = nullptr;
  bool sends = false;
  bool refused = false;   // Set by `close` when it ends the wait.
  bool competes = false;  // A passed deadline counts as ready, not only as the last resort.
  Deadline deadline = Deadline::never();
};

/// The part of `Channel<T>` that does not depend on `T`.
class ChannelCore {
 public:
  ChannelCore(const ChannelCore&) = delete;
  ChannelCore& operator=(const ChannelCore&) = delete;

  /// Waits until exactly one of the transfers is served or finds its channel closed, and returns its
  /// index. `scratch` is twice as long as `transfers`.
  static Result<std::size_t> select(std::span<Transfer> transfers, std::span<Transfer*> scratch);

 protected:
  explicit ChannelCore(std::size_t capacity) : capacity_(capacity) {}
  ~ChannelCore() = default;

  Result<> transfer(void* item, bool sends, bool may_wait);
  void close();
  [[nodiscard]] std::size_t size() const;

 private:
  // These run under the lock.
  virtual void hand_over(void* item, void* slot) noexcept = 0;
  virtual void store(void* item) noexcept = 0;
  virtual void load(void* slot) noexcept = 0;

  bool try_transfer(Transfer& transfer, WakeList& woken);
  WaitList& waiters_like(const Transfer& transfer) { return transfer.sends ? senders_ : receivers_; }

  const std::size_t capacity_;
  mutable SpinLock lock_;  // Guards all below, and the buffer.
  bool closed_ = false;
  std::size_t size_ = 0;
  WaitList senders_;
  WaitList receivers_;
};

}  // namespace polder::detail
