#pragma once

#include <sys/epoll.h>

#include <array>
#include <atomic>

#include "backends/posix/posix_backend.hpp"

namespace polder::detail {

/// Linux's readiness poller: edge-triggered, in batches, and woken through an eventfd.
class EpollBackend : public PosixBackend {
 public:
  /// Call once, before any use.
  Result<> open();

  void poll(Duration timeout, WakeList& woken) override;
  void wake() override;

  Result<> watch(int descriptor, PollDesc& desc) override;
  void unwatch(int descriptor) override;
  [[nodiscard]] bool reports_boundaries() const override { return true; }

 protected:
  [[nodiscard]] int epoll_descriptor() const { return epoll_.get(); }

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
