#pragma once

#include <cstdint>
#include <polder/detail/wait_list.hpp>

namespace polder::detail {

class Status;
class WakeList;
struct WaitOptions;

/// The runtime's own side of an `Event`. An owner may guard more of its state with `lock`.
struct EventCore {
  /// With the lock held. Marks each waiter as served.
  void set_locked(WakeList& woken);
  void set();

  /// With the lock held, which it releases. Returns at once if the event is set.
  Status wait_locked(const WaitOptions& options);
  Status wait(const WaitOptions& options);

  WaitLock lock;  // Guards all below.
  bool is_set = false;
  std::uint32_t times_set = 0;
  WaitList waiters;
};

}  // namespace polder::detail
