#include <sched.h>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>

#include "native/linux/cpu_quota.hpp"
#include "tests/support/support.hpp"

namespace polder::testing {
namespace {

std::optional<unsigned> quota_with(const std::map<std::string, std::string>& files) {
  const std::string root = scratch_directory();
  for (const auto& [name, content] : files) {
    std::filesystem::create_directories(std::filesystem::path(root + name).parent_path());
    std::ofstream(root + name) << content;
  }
  return platform::cpu_quota(root);
}

TEST(Processors, FollowTheTightestCgroupV2Quota) {
  std::map<std::string, std::string> files{
      {"/proc/self/mountinfo",
       "22 1 8:1 / / rw - ext4 /dev/sda rw\n30 23 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw\n"},
      {"/proc/self/cgroup", "0::/pod/app\n"},
      {"/sys/fs/cgroup/pod/app/cpu.max", "max 100000\n"},
  };
  EXPECT_EQ(quota_with(files), std::nullopt);
  files["/sys/fs/cgroup/pod/cpu.max"] = "200000 100000\n";
  EXPECT_EQ(quota_with(files), 2U);
  files["/sys/fs/cgroup/pod/app/cpu.max"] = "50000 100000\n";
  EXPECT_EQ(quota_with(files), 1U);
}

TEST(Processors, FollowACgroupV1QuotaMountedAsASubtree) {
  std::map<std::string, std::string> files{
      {"/proc/self/mountinfo",
       "31 23 0:27 /docker/abc /sys/fs/cgroup/cpuset rw - cgroup cgroup rw,cpuset\n"
       "32 23 0:28 /docker/abc /sys/fs/cgroup/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n"},
      {"/proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/docker/abc\n"},
      {"/sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "200000\n"},
      {"/sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n"},
  };
  EXPECT_EQ(quota_with(files), 2U);
  files["/sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us"] = "-1\n";
  EXPECT_EQ(quota_with(files), std::nullopt);
  EXPECT_EQ(quota_with({}), std::nullopt);
}

Result<std::uint64_t> processor_count(const RuntimeOptions& options = {}) {
  return Runtime(options).run([] { return counters().processors; });
}

TEST(Processors, FollowAffinityUnlessToldOtherwise) {
  cpu_set_t before;
  ASSERT_EQ(sched_getaffinity(0, sizeof before, &before), 0);
  cpu_set_t one{};
  CPU_SET(static_cast<std::size_t>(sched_getcpu()), &one);
  ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);

  unsetenv("POLDER_WORKERS");
  EXPECT_EQ(must(processor_count()), 1U);
  setenv("POLDER_WORKERS", " 5\r\n", 1);
  EXPECT_EQ(must(processor_count()), 5U);
  EXPECT_EQ(must(processor_count({.processors = 3})), 3U);
  for (const char* wrong : {"0", "-1", "two", "1025"}) {
    setenv("POLDER_WORKERS", wrong, 1);
    EXPECT_TRUE(
        fails_with(processor_count(), Errc::invalid_argument, "POLDER_WORKERS must be a number from 1 to 1024"));
  }
  unsetenv("POLDER_WORKERS");
  sched_setaffinity(0, sizeof before, &before);
}

}  // namespace
}  // namespace polder::testing
