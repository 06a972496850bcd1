#pragma once

#include <cstddef>

namespace polder::detail::posix {

inline constexpr std::size_t main_stack_size = std::size_t{8} * 1024 * 1024;  // As on Linux.

/// One page. A thread that asks for less gets this, since parking needs room too.
inline constexpr std::size_t least_stack_size = std::size_t{64} * 1024;

/// No descriptor is ever this high.
inline constexpr int most_descriptors = 65536;

/// `RLIMIT_NOFILE`, which a program may lower.
inline int descriptor_limit = most_descriptors;

}  // namespace polder::detail::posix
