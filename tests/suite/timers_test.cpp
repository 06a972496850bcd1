#include <deque>
#include <vector>

#include "runtime/scheduler/timer_heap.hpp"
#include "tests/support/support.hpp"

namespace polder::testing {
namespace {

FIBER_TEST(Timers, SleepIsNeverEarly) {
  for (const Clock::duration length : {0ns, 1ns, 100'000ns, 999'999ns, 3'000'000ns}) {
    for (int round = 0; round < 10; ++round) {
      const Time start = Clock::now();
      must(sleep(length));
      EXPECT_GE(Clock::now() - start, length);
    }
  }
}

FIBER_TEST_WITH(one_thread, Timers, ShortSleepsDoNotSpin) {
  const std::uint64_t before = counters().polls;
  for (int round = 0; round < 50; ++round) must(sleep(100us));
  EXPECT_LE(counters().polls - before, 50U * 4);
}

FIBER_TEST_WITH(one_thread, Timers, FireInOrder) {
  // If the sleepers take too long to start, some deadlines pass first, which proves nothing.
  for (auto lead = 20ms;; lead *= 2) {
    const Time base = Clock::now() + lead;
    std::vector<int> order;
    Group group;
    for (int index = 0; index < 200; ++index) {
      must(group.spawn([&, place = index * 77 % 200] {
        must(sleep(base + place * 10us));
        order.push_back(place);
      }));
    }
    must(yield());
    const bool started_in_time = Clock::now() < base;
    must(group.join());
    if (!started_in_time) continue;
    EXPECT_TRUE(std::ranges::is_sorted(order));
    return;
  }
}

FIBER_TEST(Timers, HugeTimesMeanNever) {
  using namespace std::chrono;
  for (const Deadline deadline :
       {Deadline(hours::max()), Deadline(nanoseconds::max()), Deadline(nanoseconds::max() - 1ns),
        Deadline(duration<double>(1e300)), Deadline(duration<std::uint64_t>::max()), Deadline(Time::max()),
        Deadline(time_point<Clock, hours>::max())}) {
    EXPECT_EQ(deadline, Deadline::never());
  }
  // Just short of never, where a backend's own timeout could overflow.
  auto far_off = spawn_parked([] { return sleep(years(280)); });
  must(sleep(2ms));
  EXPECT_FALSE(far_off.is_done());
}

FIBER_TEST(Timers, PastTimesDoNotWait) {
  using namespace std::chrono;
  for (const Deadline deadline : {Deadline(hours::min()), Deadline(-1ns), Deadline(Time::min()), Deadline(Time())}) {
    EXPECT_TRUE(deadline.has_passed());
    must(sleep(deadline));
  }
}

FIBER_TEST(Timers, TickerKeepsItsGridAndMergesMissedTicks) {
  const Time start = Clock::now();
  Ticker ticker(2ms);
  for (int tick = 1; tick <= 5; ++tick) {
    must(ticker.wait());
    EXPECT_GE(Clock::now() - start, tick * 2ms);
  }
  must(sleep(20ms));
  const Time late = Clock::now();
  for (int tick = 0; tick < 4; ++tick) must(ticker.wait());
  EXPECT_GE(Clock::now() - late, 4ms);
}

FIBER_TEST(Timers, ATimeoutRacingAWakeUpEndsOneWaitOnce) {
  Semaphore permits;
  constexpr int total = 5000;
  auto releaser = must(spawn([&] {
    for (int index = 0; index < total; ++index) {
      permits.release();
      must(index % 64 == 0 ? sleep(1us) : yield());
    }
  }));
  for (int taken = 0, round = 0; taken < total; ++round) {
    const Result<> acquired = with_timeout(100ns * (1 << round % 14), [&] { return permits.acquire(); });
    ASSERT_TRUE(acquired || acquired.error() == Errc::timed_out);
    taken += acquired ? 1 : 0;
  }
  must(releaser.join());
  EXPECT_FALSE(permits.try_acquire());
}

struct TestWaiter : detail::Waiter {
  TestWaiter() : Waiter(false) {}
};

TEST(Timers, AMillionRestartsKeepOneEntry) {
  detail::TimerHeap heap;
  TestWaiter waiter;
  detail::Timer timer(waiter);
  for (int cycle = 0; cycle < 1'000'000; ++cycle) {
    heap.start(timer, Time(1h) + cycle * 1us);
    detail::TimerHeap::stop(timer);
  }
  EXPECT_EQ(heap.time_to_wake(1s), Time(1h));
  detail::TimerHeap::forget(timer);
  EXPECT_EQ(heap.time_to_wake(1s), Time::max());
}

TEST(Timers, OnlyManyThatAreDueTogetherWaitForEachOther) {
  detail::TimerHeap heap;
  TestWaiter waiter;
  std::deque<detail::Timer> timers;
  for (int count = 1; count <= 16; ++count) {
    heap.start(timers.emplace_back(waiter), Time(1h) + count * 1s);
    heap.start(timers.emplace_back(waiter), Time(1s) + (count - 1) * 10us);
    EXPECT_EQ(heap.time_to_wake(1ms), Time(1s) + (count == 16 ? 1ms : 0ms));
  }
}

TEST(Timers, AnEntryLeftBehindNeverFiresEarly) {
  detail::TimerHeap heap;
  TestWaiter waiter;
  detail::Timer timer(waiter);
  heap.start(timer, Time(1s));
  detail::TimerHeap::stop(timer);
  waiter.arm(false);
  heap.start(timer, Time(5s));

  detail::WakeList woken;
  heap.fire(Time(4s), woken);
  EXPECT_EQ(woken.size(), 0U);
  EXPECT_EQ(heap.time_to_wake(1s), Time(5s));
  heap.fire(Time(5s), woken);
  EXPECT_EQ(woken.take().front(), &waiter);
}

}  // namespace
}  // namespace polder::testing
