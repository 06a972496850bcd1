#include <atomic>
#include <memory>

#include "tests/support/support.hpp"

namespace polder::testing {
namespace {

FIBER_TEST(Events, SettingWakesEveryWaiterEvenIfItIsResetAtOnce) {
  Event event;
  auto first = spawn_parked([&] { return event.wait(); }, "first");
  auto second = spawn_parked([&] { return event.wait(); }, "second");
  event.set();
  event.reset();
  EXPECT_TRUE(first.join());
  EXPECT_TRUE(second.join());
  EXPECT_FALSE(event.is_set());
  EXPECT_TRUE(fails_with(event.wait(1ms), Errc::timed_out));
  event.set();
  EXPECT_TRUE(event.wait(0s));
}

// Some of these waits begin with the budget used up, and so give way to the fiber that sets the event.
TEST(Events, NoWaitMissesABriefSetHoweverBusyItsFiberWas) {
  const auto pulse_during = [](int calls_before, const auto& wait) {
    Event event;
    Semaphore permits(1000);
    std::atomic<bool> has_begun = false;
    auto waiter = must(spawn([&] {
      for (int call = 0; call < calls_before; ++call) must(permits.acquire());
      has_begun = true;
      return wait(event);
    }));
    while (!has_begun) must(yield());
    event.set();
    event.reset();
    must(waiter.join());
  };
  const auto try_all = [&] {
    for (int calls = 0; calls < 200; ++calls) {
      pulse_during(calls, [](Event& event) { return event.wait(); });
      pulse_during(calls, [](Event& event) { return select(event.on_set([] {})); });
    }
  };
  run_test(try_all, {.one_thread = true});
}

FIBER_TEST(Events, AWaitEndsWithItsFiberOrWithTheEvent) {
  auto event = std::make_unique<Event>();
  auto cancelled = spawn_parked([&] { return event->wait(); }, "cancelled");
  auto left = spawn_parked([&] { return event->wait(); }, "left");
  cancelled.cancel();
  EXPECT_TRUE(fails_with(cancelled.join(), Errc::cancelled));
  event.reset();
  EXPECT_TRUE(fails_with(left.join(), Errc::closed));
}

FIBER_TEST(Events, SelectTakesOneBesideAChannel) {
  Event stop;
  Channel<int> jobs;
  int stops = 0;
  const auto step = [&] { return select(jobs.on_receive([](const Result<int>&) {}), stop.on_set([&] { ++stops; })); };
  auto worker = spawn_parked(step);
  stop.set();
  must(worker.join());
  must(step());
  EXPECT_EQ(stops, 2);
}

FIBER_TEST(Gates, DrainingWaitsForEachHoldEvenInACancelledFiber) {
  Gate gate;
  Event may_leave;
  auto caller = spawn_parked([&] {
    const Gate::Hold hold(gate);
    return may_leave.wait();
  });
  auto destroyer = spawn_parked([&] { gate.drain(); }, "destroyer");
  destroyer.cancel();
  must(yield());
  EXPECT_FALSE(destroyer.is_done());
  may_leave.set();
  must(destroyer.join());
  must(caller.join());
}

#ifdef __cpp_lib_jthread
FIBER_TEST(StopTokens, AStopCancelsTheWorkAndNotItsCaller) {
  std::stop_source source;
  const auto sleep_until_stopped = [&] {
    const Result<> slept = with_stop_token(source.get_token(), [] { return sleep(Deadline::never()); });
    EXPECT_TRUE(fails_with(slept, Errc::cancelled));
    EXPECT_FALSE(is_cancelled());
  };
  auto sleeper = spawn_parked(sleep_until_stopped);
  must(blocking([&] { source.request_stop(); }));
  must(sleeper.join());
  sleep_until_stopped();
  EXPECT_TRUE(must(with_stop_token(source.get_token(), is_cancelled)));
}
#endif

}  // namespace
}  // namespace polder::testing
