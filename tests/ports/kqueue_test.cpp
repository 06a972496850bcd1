#include <sys/timerfd.h>

#include "backends/posix/posix_network.hpp"
#include "tests/support/support.hpp"

namespace polder::testing {
namespace {

FIBER_TEST(Kqueue, WatchesADescriptorThatHasOnlyAReadFilter) {
  const auto timer = must(detail::Descriptor::open([] { return timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC); }));
  DescriptorWatch watch = must(watch_descriptor(timer.get()));
  watch.set_deadline(1ms);
  ASSERT_TRUE(fails_with(watch.wait(Interest::readable), Errc::timed_out));
  watch.set_deadline(Deadline::never());
  auto waiter = spawn_parked([&] { return watch.wait(Interest::readable); });
  const itimerspec at_once{.it_value = {.tv_nsec = 1}};
  ASSERT_EQ(timerfd_settime(timer.get(), 0, &at_once, nullptr), 0);
  must(waiter.join());
}

}  // namespace
}  // namespace polder::testing
