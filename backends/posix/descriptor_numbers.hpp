#pragma once

#include <mutex>

namespace polder::detail {

/// Held while the soft limit is raised. Hold it to start a child, which would inherit that limit.
std::mutex& descriptor_limit_mutex();

}  // namespace polder::detail
