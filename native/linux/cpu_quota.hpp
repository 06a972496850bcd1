#pragma once

#include <optional>
#include <string>

namespace polder::platform {

/// The tightest CPU quota of the process's cgroup and its ancestors, v1 or v2, rounded up to whole CPUs.
/// `root` goes in front of `/proc` and of the cgroup mounts.
std::optional<unsigned> cpu_quota(const std::string& root = "");

}  // namespace polder::platform
