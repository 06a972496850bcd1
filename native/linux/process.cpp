#include <sched.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>

#include "native/linux/cpu_quota.hpp"
#include "runtime/contract/platform.hpp"

namespace polder::platform {

unsigned available_processors() {
  std::array<cpu_set_t, 8> allowed{};  // 8,192 CPUs, the kernel's largest configuration.
  unsigned count = std::thread::hardware_concurrency();
  if (sched_getaffinity(0, sizeof allowed, allowed.data()) == 0) {
    count = static_cast<unsigned>(CPU_COUNT_S(sizeof allowed, allowed.data()));
  }
  return std::min(count, cpu_quota().value_or(count));
}

std::optional<std::size_t> process_thread_count() {
  // A directory has a link for each subdirectory, and two more.
  struct stat tasks{};
  if (stat("/proc/self/task", &tasks) != 0 || tasks.st_nlink <= 2) return std::nullopt;
  return tasks.st_nlink - 2;
}

}  // namespace polder::platform
