#pragma once

#include <memory>

namespace polder::detail {

class DatagramHandle;
class ListenerHandle;
class ProcessHandle;
class StreamHandle;
class WatchHandle;

/// Closes the handle, which waits for the calls on it to leave, and then frees it.
struct CloseHandle {
  template <class Kind>
  void operator()(Kind* handle) const;
};

template <class Kind>
using Owned = std::unique_ptr<Kind, CloseHandle>;

}  // namespace polder::detail
