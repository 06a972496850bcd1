#include "native/linux/cpu_quota.hpp"

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <sstream>

namespace polder::platform {

namespace {

bool lists_cpu(const std::string& names) { return ("," + names + ",").find(",cpu,") != std::string::npos; }

// The process's cgroup in one hierarchy. Lines read `ID:CONTROLLERS:PATH`, and v2 has no controllers.
std::optional<std::string> own_cgroup(const std::string& root, bool is_v2) {
  std::ifstream lines(root + "/proc/self/cgroup");
  std::string id;
  std::string controllers;
  std::string path;
  while (std::getline(lines, id, ':') && std::getline(lines, controllers, ':') && std::getline(lines, path)) {
    if (is_v2 ? controllers.empty() : lists_cpu(controllers)) return path;
  }
  return std::nullopt;
}

// "No limit" is `max` in v2, which does not read as a number, and -1 in v1.
std::optional<unsigned> quota_in(const std::string& directory, bool is_v2) {
  std::int64_t quota = 0;
  std::int64_t period = 0;
  if (is_v2) {
    std::ifstream(directory + "/cpu.max") >> quota >> period;
  } else {
    std::ifstream(directory + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(directory + "/cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<unsigned>(std::min<std::int64_t>((quota - 1) / period + 1, UINT32_MAX));
}

}  // namespace

std::optional<unsigned> cpu_quota(const std::string& root) {
  std::optional<unsigned> tightest;
  std::ifstream mounts(root + "/proc/self/mountinfo");
  // A line reads `ID PARENT DEVICE ROOT MOUNT_POINT ... - TYPE SOURCE OPTIONS`.
  for (std::string line; std::getline(mounts, line);) {
    std::string skipped;
    std::string mounted_cgroup;
    std::string mount_point;
    std::string type;
    std::string options;
    std::istringstream(line) >> skipped >> skipped >> skipped >> mounted_cgroup >> mount_point;
    std::istringstream(line.substr(std::min(line.find(" - "), line.size()))) >> skipped >> type >> skipped >> options;
    const bool is_v2 = type == "cgroup2";
    if (!is_v2 && (type != "cgroup" || !lists_cpu(options))) continue;

    std::optional<std::string> path = own_cgroup(root, is_v2);
    if (!path || !path->starts_with(mounted_cgroup)) continue;
    if (mounted_cgroup != "/") path->erase(0, mounted_cgroup.size());  // A container mounts a subtree.
    for (mount_point.insert(0, root);; path->resize(path->rfind('/'))) {
      if (const auto quota = quota_in(mount_point + *path, is_v2))
        tightest = std::min(*quota, tightest.value_or(*quota));
      if (path->find('/') == std::string::npos) break;
    }
  }
  return tightest;
}

}  // namespace polder::platform
