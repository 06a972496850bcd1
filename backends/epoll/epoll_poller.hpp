#pragma once

#include <sys/epoll.h>

#include <array>
#include <atomic>

#include "backends/posix/descriptor_poller.hpp"
#include "backends/system/system_call.hpp"

namespace polder::detail {

/// Linux's readiness poller: edge-triggered, in batches, and woken through an eventfd.
class EpollPoller : public DescriptorPoller {
 public:
  /// Call once, before any use.
  virtual Result<> open();

  void poll(Duration timeout, WakeList& woken) override;
  void poll_beside(std::span<Poller* const> others, Duration timeout, WakeList& woken) final;
  void wake() final;

  Result<> watch(int descriptor, PollDesc& desc) override;
  void unwatch(int descriptor) override;
  [[nodiscard]] bool reports_boundaries() const override { return true; }

 protected:
  /// Whether a poll has something to do besides waiting for events.
  virtual bool has_pending_writes() { return false; }
  /// For each reader that a poll wakes, if it has left a read to make. See `PollDesc::wait`.
  virtual void take_pending_read(void* /*pending_read*/) {}

 private:
  int wait_for_events(Duration timeout);

  Descriptor epoll_;
  Descriptor wake_event_;
  // A record reaches the polling thread through the kernel. This states that order in C++ terms, for TSan.
  std::atomic<unsigned> registrations_{0};
  bool has_fine_timeouts_ = true;
  std::array<epoll_event, 512> events_{};
};

}  // namespace polder::detail
