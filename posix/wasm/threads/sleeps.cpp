// In a fiber, the C library's sleeps park only that fiber.
#include <sched.h>
#include <unistd.h>

#include "posix/libc.hpp"
#include "posix/wasm/threads/thread.hpp"

namespace polder::detail::posix {

namespace {

int sleep_until(Deadline until, timespec* left) {
  test_cancel();
  const Waking waking = WaitQueue().wait({WaitKind::sleep, this_thread().is_call, until});
  if (waking == Waking::timed_out) return 0;
  test_cancel();
  if (left) *left = time_left(until);
  return waking == Waking::cancelled ? errno_for(Error(Errc::cancelled)) : EINTR;
}

}  // namespace

extern "C" {

int __wrap_clock_nanosleep(clockid_t clock, int flags, const timespec* time, timespec* left) {
  if (!is_valid(*time)) return EINVAL;
  return (flags & TIMER_ABSTIME) ? sleep_until(deadline_at(clock, time), nullptr)
                                 : sleep_until(to_duration(*time), left);
}

int __wrap_nanosleep(const timespec* length, timespec* left) {
  const int code = __wrap_clock_nanosleep(CLOCK_MONOTONIC, 0, length, left);
  return code == 0 ? 0 : fail_with(code);
}

int __wrap_usleep(useconds_t count) {
  const timespec length{.tv_sec = count / 1'000'000, .tv_nsec = static_cast<long>(count % 1'000'000 * 1000)};
  return __wrap_nanosleep(&length, nullptr);
}

// It has no way to fail, and callers sleep again for what it says is left.
unsigned __wrap_sleep(unsigned count) {
  timespec length{.tv_sec = count, .tv_nsec = 0};
  return __wrap_nanosleep(&length, &length) != 0 && errno == EINTR ? static_cast<unsigned>(length.tv_sec) : 0;
}

int __wrap_thrd_sleep(const timespec* length, timespec* left) {
  const int code = __wrap_clock_nanosleep(CLOCK_MONOTONIC, 0, length, left);
  return code == 0 ? 0 : code == EINTR ? -1 : -2;
}

int __wrap_sched_yield() {
  give_way();
  test_asynchronous_cancel();
  return 0;
}
}

}  // namespace polder::detail::posix
