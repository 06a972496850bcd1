#pragma once

#include "runtime/contract/poller.hpp"
#include "runtime/io/poll_desc.hpp"

namespace polder::detail {

/// A poller that keeps registrations of descriptors: epoll or kqueue. Any thread may change them.
class DescriptorPoller : public Poller {
 public:
  /// Registers the descriptor for its whole life: edge-triggered, in both directions, under the record's
  /// token. Fails with `not_supported` for a kind of file that the poller cannot watch.
  virtual Result<> watch(int descriptor, PollDesc& desc) = 0;

  /// Called before the descriptor is closed, since a duplicate of it would keep the registration alive.
  virtual void unwatch(int descriptor) = 0;

  /// Whether it reports `Events::boundary`, so that a short TCP read can otherwise be trusted to have emptied the
  /// socket.
  [[nodiscard]] virtual bool reports_boundaries() const = 0;
};

}  // namespace polder::detail
