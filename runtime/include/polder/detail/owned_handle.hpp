#pragma once

#include <memory>

namespace polder::detail {

class Handle;

/// Closes the handle, which waits for the calls on it to leave, and then frees it.
struct CloseHandle {
  void operator()(Handle* handle) const;
};

using OwnedHandle = std::unique_ptr<Handle, CloseHandle>;

}  // namespace polder::detail
