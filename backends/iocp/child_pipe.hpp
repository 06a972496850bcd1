#pragma once

#include "backends/system/win32.hpp"
#include "runtime/io/handle.hpp"

namespace polder::detail {

struct ChildPipe {
  Owned<StreamHandle> ours;
  KernelHandle theirs;  // Not overlapped, as programs expect of their standard streams.
};

/// `direction` is that of our end.
Result<ChildPipe> open_child_pipe(Network& network, Lane direction);

}  // namespace polder::detail
