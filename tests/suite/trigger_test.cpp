#include "tests/support/support.hpp"

namespace polder::testing {
namespace {

bool is_listed(std::string_view name) { return std::ranges::count(list_fibers(), name, &FiberInfo::name) != 0; }

FIBER_TEST(Triggers, APendingFiberIsNoFiberUntilItStarts) {
  Event go;
  wait_until_parked("watchdog");  // The test may start first.
  const std::uint64_t before = counters().fibers;
  Group group;
  must(group.spawn_when(go.when_set(), [] { EXPECT_TRUE(is_listed("late")); }, {.name = "late"}));
  EXPECT_TRUE(fails_with(group.wait(2ms), Errc::timed_out));
  EXPECT_FALSE(is_listed("late"));
  EXPECT_EQ(dump_fibers(with_backtraces).find("late"), std::string::npos);
  EXPECT_EQ(counters().fibers, before);
  go.set();
  must(group.join());
}

FIBER_TEST(Triggers, WhatHappensBeforeTheSpawnCounts) {
  Event event;
  const Trigger trigger = event.when_set();
  event.set();
  const Trigger after = event.when_set();
  event.reset();
  Group group;
  for (const Trigger& each : {trigger, after, Trigger(), Trigger(0s)}) must(group.spawn_when(each, [] {}));
  must(group.join());
}

FIBER_TEST(Triggers, TheFirstOfSeveralStartsIt) {
  for (int first = 0; first < 3; ++first) {
    auto [near, far] = tcp_pair();
    Event event;
    const Deadline time = first == 2 ? Deadline(2ms) : Deadline::never();
    Group group;
    must(group.spawn_when(near.when_readable() | event.when_set() | Trigger(time), [] {}));
    if (first == 0) must(far.write_all("x"));
    if (first == 1) event.set();
    must(group.join());
    EXPECT_EQ(time.has_passed(), first == 2);
  }
  std::array<Event, 3> events;
  Group group;
  must(group.spawn_when(events[0].when_set() | events[1].when_set() | events[2].when_set(), [] {}));
  must(group.join());
}

FIBER_TEST(Triggers, ACancelledOneStartsAndMayWait) {
  Event never;
  for (const bool is_cancelled_first : {false, true}) {
    bool has_run = false;
    Group group;
    if (is_cancelled_first) group.cancel();
    must(group.spawn_when(never.when_set(), [&] { has_run = is_cancelled() && shielded([] { return sleep(1ms); }); }));
    group.cancel();
    must(group.join());
    EXPECT_TRUE(has_run);
  }
}

FIBER_TEST(Triggers, WhatItWaitsForMayBeDestroyed) {
  for (int round = 0; round < 200; ++round) {
    auto event = std::make_unique<Event>();
    auto [near, far] = memory_stream_pair();
    Group group;
    must(group.spawn_when(near->when_readable() | event->when_set(), [] {}));
    if (round % 3 == 0) group.cancel();
    if (round % 2 == 0) event.reset();
    near.reset();
    event.reset();
    must(group.join());
  }
}

FIBER_TEST(Triggers, AWatcherWaitsWithNoFiber) {
  Event alarm;
  const auto work = [&] {
    must(sleep(2ms));
    EXPECT_FALSE(is_listed("watcher"));
    alarm.set();
    return sleep(Deadline::never());
  };
  const auto when = [&] { return alarm.when_set(); };
  EXPECT_TRUE(fails_with(with_watcher(when, [&] { return alarm.wait(); }, work), Errc::cancelled));
  alarm.reset();
  must(with_watcher(when, [&] { return alarm.wait(); }, [] { return sleep(1ms); }));
}

FIBER_TEST(Triggers, ASelectWaitsForAStreamWithNoFiber) {
  auto [near, far] = memory_stream_pair();
  auto selecting =
      spawn_parked([&] { return select(on_readable(*near, [](const Result<>& ready) { return ready; })); });
  EXPECT_FALSE(is_listed("select"));
  must(far->write_all("x"));
  must(selecting.join());
}

FIBER_TEST(Triggers, ASelectGoesOnBesideAReaderThatTakesEverything) {
  auto [near, far] = memory_stream_pair();
  Event stop;
  auto selecting = spawn_parked([&] {
    for (bool is_over = false; !is_over;)
      must(select(on_readable(*near, [](const Result<>&) {}), stop.on_set([&] { is_over = true; })));
  });
  const auto reader = spawn_parked([&] { return copy(*near, *near); }, "reader");
  must(far->write_all("x"));
  EXPECT_EQ(read_text(*far, 1), "x");
  stop.set();
  must(selecting.join());
}

FIBER_TEST(Triggers, TwoSelectsOnOneStreamBothRest) {
  auto [near, far] = tcp_pair();
  const auto wait = [&] { return select(on_readable(near, [](const Result<>& ready) { return ready; })); };
  auto first = spawn_parked(wait);
  auto second = spawn_parked(wait);
  const std::uint64_t switches = counters().switches;
  must(sleep(10ms));
  EXPECT_LT(counters().switches, switches + 20);
  must(far.write_all("x"));
  must(first.join());
  must(second.join());
}

}  // namespace
}  // namespace polder::testing
