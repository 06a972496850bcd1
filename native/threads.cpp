#include <algorithm>
#include <chrono>
#include <ctime>
#include <new>
#include <system_error>
#include <utility>

#include "runtime/base/compiler.hpp"
#include "runtime/contract/platform.hpp"

#ifdef __linux__
#include <sys/syscall.h>
#include <unistd.h>
#endif

#if defined(__x86_64__) || defined(_M_X64)
#include <emmintrin.h>
#endif

namespace polder::platform {

Result<Thread> Thread::start(std::function<void()> body) {
  try {
    Thread started;
    started.thread_ = std::thread(std::move(body));
    return started;
  } catch (const std::system_error& error) {
    return fail(Error(Errc::limit_reached, error.what()).from(error.code()).during("cannot start a thread"));
  } catch (const std::bad_alloc&) {
    return fail(Errc::out_of_memory);
  }
}

bool Parker::park_until(Time deadline) {
  std::unique_lock guard(mutex_);
  if (deadline == Time::max()) changed_.wait(guard, [this] { return has_permit_; });
  // In steps, because libraries overflow when they move a far deadline to another clock.
  for (Time time = now(); !has_permit_ && time < deadline; time = now()) {
    changed_.wait_for(guard, std::min<Clock::duration>(deadline - time, std::chrono::hours(24)));
  }
  return std::exchange(has_permit_, false);
}

void Parker::unpark() {
  const std::lock_guard guard(mutex_);  // Held while notifying, so that the owner cannot leave before.
  has_permit_ = true;
  changed_.notify_one();
}

#ifdef __APPLE__
// There `steady_clock` goes on while the machine sleeps, and every deadline would have passed when it wakes.
Time now() { return Time(std::chrono::nanoseconds(clock_gettime_nsec_np(CLOCK_UPTIME_RAW))); }
#else
Time now() { return Time(std::chrono::steady_clock::now().time_since_epoch()); }
#endif

namespace {

void pause_briefly() {
#if defined(__x86_64__) || defined(_M_X64)
  _mm_pause();
#elif defined(__aarch64__)
  __asm__ volatile("isb");
#endif
}

void sleep_briefly() {
  constexpr std::chrono::microseconds length(50);
#ifdef __linux__
  // `polder::posix` replaces the library's sleeps, and a fiber that waits for a spin lock must not park.
  const timespec raw{.tv_sec = 0, .tv_nsec = std::chrono::nanoseconds(length).count()};
  syscall(SYS_nanosleep, &raw, nullptr);
#else
  std::this_thread::sleep_for(length);
#endif
}

}  // namespace

void relax(unsigned round) {
  constexpr unsigned spins = 64;
  constexpr unsigned yields = 256;
  if (round >= spins + yields) {
    // A yield does nothing for a holder of lower priority, or one that waits for another CPU.
    sleep_briefly();
  } else if (round >= spins) {
    std::this_thread::yield();
  } else {
    pause_briefly();
  }
}

// Threads that take turns at a lock move its cache lines at each use, which makes each several times slower. If one
// stays away for a while, the other runs at full speed.
POLDER_NOINLINE void back_off() {
  constexpr Clock::duration shortest = std::chrono::nanoseconds(250);
  constexpr Clock::duration longest = std::chrono::microseconds(8);
  thread_local Time last_end;
  thread_local Clock::duration length;
  const Time start = now();
  // Soon after its last wait means: about when the other thread came back from its own.
  const bool is_soon = start - last_end < 2 * length + 8 * shortest;
  length = is_soon ? std::clamp(2 * length, shortest, longest) : length / 2;
  for (last_end = start; last_end - start < length; last_end = now()) pause_briefly();
}

}  // namespace polder::platform
