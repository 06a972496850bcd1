#include <array>
#include <atomic>
#include <optional>

#include "tests/support/support.hpp"

namespace polder::testing {
namespace {

// While `hog` runs for ever on the only thread, a timer, a socket and a plain fiber must all get on.
void expect_progress_beside(const std::function<Result<>()>& hog) {
  auto pair = tcp_pair();
  auto reader = spawn_parked([&] { return read_some(pair.second); });
  const auto hogging = must(spawn(hog));
  must(sleep(1ms));
  must(pair.first.write_all("x"));
  EXPECT_EQ(must(reader.join()), "x");
  EXPECT_FALSE(hogging.is_done());
}

FIBER_TEST_WITH(one_thread, Scheduler, EndlessYieldingStarvesNobody) {
  expect_progress_beside([]() -> Result<> {
    for (;;) POLDER_TRY(yield());
  });
}

FIBER_TEST_WITH(one_thread, Scheduler, EndlessZeroSleepsStarveNobody) {
  expect_progress_beside([]() -> Result<> {
    for (;;) POLDER_TRY(sleep(0s));
  });
}

FIBER_TEST_WITH(one_thread, Scheduler, EndlessPingPongStarvesNobody) {
  expect_progress_beside([]() -> Result<> {
    Channel<int> ping;
    Channel<int> pong;
    const auto partner = must(spawn([&] {
      while (ping.receive() && pong.send(0)) {
      }
    }));
    for (;;) {
      POLDER_TRY(ping.send(0));
      POLDER_TRY(pong.receive());
    }
  });
}

FIBER_TEST_WITH(one_thread, Scheduler, CallsThatNeverParkStarveNobody) {
  expect_progress_beside([]() -> Result<> {
    const auto ends = memory_stream_pair();
    for (;;) {
      POLDER_TRY(ends.first->write_all("x"));
      POLDER_TRY(read_some(*ends.second, 1));
    }
  });
}

FIBER_TEST_WITH(one_thread, Scheduler, EndlessSpawningStarvesNobody) {
  expect_progress_beside([]() -> Result<> {
    for (;;) {
      POLDER_TRY(must(spawn([] {})).join());
      if (is_cancelled()) return {};
    }
  });
}

FIBER_TEST_WITH(one_thread, Scheduler, ADeadlineFiresBesideConstantTraffic) {
  auto busy = tcp_pair();
  auto quiet = tcp_pair();
  const auto writer = must(spawn([&] { return write_forever(busy.first); }));
  const auto reader = must(spawn([&] {
    while (read_some(busy.second)) {
    }
  }));
  quiet.first.set_read_deadline(5ms);
  EXPECT_TRUE(fails_with(read_some(quiet.first), Errc::timed_out));
  EXPECT_TRUE(fails_with(with_timeout(5ms, [&] { return read_some(quiet.second); }), Errc::timed_out));
}

void compute_for(Deadline end) {
  while (!end.has_passed()) {
  }
}

// These count the slow turns that come between, so a busy machine does not change the outcome.
FIBER_TEST_WITH(one_thread, Scheduler, ATimerASocketAndANewFiberWaitBehindNoCrowd) {
  auto pair = tcp_pair();
  auto reader = spawn_parked([&] { return read_some(pair.second); });
  int pieces = 0;
  Group crowd;
  for (int index = 0; index < 200; ++index) {
    must(crowd.spawn([&] {
      while (yield()) {
        compute_for(2ms);
        ++pieces;
      }
    }));
  }
  const auto pieces_during = [&](auto wait) {
    const int before = pieces;
    must(wait());
    return pieces - before;
  };
  while (pieces == 0) must(sleep(1ms));
  EXPECT_LE(pieces_during([] { return sleep(1ms); }), 20);
  must(pair.first.write_all("x"));
  EXPECT_LE(pieces_during([&] { return reader.join(); }), 40);
  EXPECT_LE(pieces_during([] { return must(spawn([] {})).join(); }), 20);
}

FIBER_TEST_WITH(one_thread, Scheduler, TurnsThatBecomeSlowDoNotHoldATimerBack) {
  int pieces = 0;
  const auto worker = must(spawn([&]() -> Result<> {
    for (;;) {
      for (int turn = 0; turn < 2003; ++turn) POLDER_TRY(yield());
      for (int piece = 0; piece < 30; ++piece, ++pieces) {
        compute_for(5ms);
        POLDER_TRY(yield());
      }
    }
  }));
  while (pieces < 90) {
    const int before = pieces;
    must(sleep(1ms));
    ASSERT_LE(pieces - before, 20);
  }
}

FIBER_TEST_WITH(one_thread, Scheduler, ConstantTimersStarveNoOtherFiber) {
  Group sleepers;
  for (int index = 0; index < 500; ++index) {
    must(sleepers.spawn([] {
      while (sleep(0s)) compute_for(2us);
    }));
  }
  for (int round = 0; round < 10; ++round) {
    EXPECT_TRUE(yield());
    EXPECT_TRUE(must(spawn([] {})).join());
  }
}

void spawn_tree(int depth, std::uint64_t& most_alive) {
  most_alive = std::max(most_alive, counters().fibers);
  Group children;
  for (int index = 0; depth > 0 && index < 8; ++index) must(children.spawn([&] { spawn_tree(depth - 1, most_alive); }));
  must(children.join());
}

FIBER_TEST_WITH(one_thread, Scheduler, ATreeOfSpawnsKeepsFewFibersAlive) {
  std::uint64_t most_alive = 0;
  spawn_tree(5, most_alive);
  EXPECT_LT(most_alive, 500U);  // Of 37,449.
}

// Each link joins a helper, and so lets the next link overtake the crowd.
void spawn_links(Group& chain) {
  if (is_cancelled()) return;
  must(chain.spawn([&chain] { spawn_links(chain); }));
  static_cast<void>(must(spawn([] {})).join());
}

FIBER_TEST_WITH(one_thread, Scheduler, ChildrenThatGoFirstStarveNobody) {
  Group endless;
  must(endless.spawn([&] { spawn_links(endless); }));
  must(endless.spawn([] {
    while (!is_cancelled()) static_cast<void>(must(spawn([] {})).join());
  }));
  int started = 0;
  Group crowd;
  for (int index = 0; index < 200; ++index) must(crowd.spawn([&] { ++started; }));
  must(yield());
  EXPECT_EQ(started, 200);
}

FIBER_TEST(Scheduler, TimersThatFireInBatchesAreNeverEarly) {
  Group sleepers;
  for (int index = 0; index < 300; ++index) {
    must(sleepers.spawn([due = Clock::now() + 5ms + index * 10us] {
      must(sleep(due));
      EXPECT_GE(Clock::now(), due);
    }));
  }
  must(sleepers.join());
}

TEST(Scheduler, ABlockingCallHasAThreadsStackEveryTime) {
  const auto deep_call = [] {
    std::array<volatile char, std::size_t{300} * 1024> scratch;
    scratch.front() = 1;
    return scratch.front() + 0;
  };
  const auto call_often = [&] {
    for (int round = 0; round < 500; ++round) ASSERT_EQ(must(blocking(deep_call)), 1);
  };
  run_test(call_often);
  must(Simulation().run(call_often));
}

FIBER_TEST(Scheduler, EachFiberKeepsItsErrno) {
  Group group;
  for (int own = 1; own <= 20; ++own) {
    must(group.spawn([own] {
      for (int round = 0; round < 100; ++round) {
        errno = own;
        must(round % 2 == 0 ? sleep(10us) : yield());
        ASSERT_EQ(errno, own);
        must(blocking([own] { errno = own + 1; }));
        ASSERT_EQ(errno, own + 1);
      }
    }));
  }
  must(group.join());
}

// More than Wasmtime admits to be ready at one time.
FIBER_TEST_WITH(one_thread, Scheduler, AmongManyBusyConnectionsEachGetsOn) {
  constexpr int connections = 150;
  Channel<int> got_on(connections);
  Group fibers;
  for (int index = 0; index < connections; ++index) {
    auto pair = tcp_pair();
    must(fibers.spawn([server = std::move(pair.second)]() mutable { static_cast<void>(echo(std::move(server))); }));
    must(fibers.spawn([&, client = std::move(pair.first)]() mutable {
      for (int round = 1; client.write_all("x") && read_some(client); ++round) {
        if (round == 20) static_cast<void>(got_on.send(round));
      }
    }));
  }
  for (int index = 0; index < connections; ++index) EXPECT_EQ(must(got_on.receive()), 20);
}

FIBER_TEST_WITH(one_thread, Scheduler, ACaptureMayWaitWhileItIsCopied) {
  struct Yielding {
    Yielding() = default;
    Yielding(const Yielding& other) : copies(other.copies + 1) { must(yield()); }
    Yielding& operator=(const Yielding&) = delete;
    int copies = 0;
  };
  const auto other = must(spawn([] {
    while (yield()) {
    }
  }));
  Yielding original;  // If it were const, Clang would fold the read below to zero.
  EXPECT_GT(must(must(spawn([original] { return original.copies; })).join()), 1);
}

FIBER_TEST(Scheduler, AnIdleRuntimeDoesNotPoll) {
  auto pair = tcp_pair();
  const auto reader = spawn_parked([&] { return read_some(pair.first); });
  const std::uint64_t before = counters().polls;
  must(sleep(200ms));
  EXPECT_LE(counters().polls - before, 20U);
}

TEST(Runtime, RunsAgainAndReturnsResults) {
  Runtime runtime(several_processors);
  for (int round = 0; round < 50; ++round) {
    EXPECT_EQ(must(runtime.run([&] { return must(spawn([&] { return round; })).join(); })), round);
  }
  EXPECT_TRUE(fails_with(runtime.run([]() -> Result<> { return fail(Errc::too_large); }), Errc::too_large));
  EXPECT_TRUE(fails_with(runtime.spawn([] {}), Errc::closed, "not running"));
  EXPECT_EQ(run([] { return 7; }), 7);
}

TEST(Runtime, CancelsAndAwaitsFibersThatAreLeft) {
  std::optional<Task<>> survivor;
  must(Runtime(several_processors).run([&] { survivor = spawn_parked([] { return sleep(Deadline::never()); }); }));
  EXPECT_TRUE(fails_with(survivor->join(), Errc::cancelled));
}

TEST(Runtime, StopFromInsideCancelsEverything) {
  Runtime runtime(several_processors);
  const Result<> result = runtime.run([&] {
    const auto stopper = must(spawn([&] { runtime.stop(); }));
    return sleep(Deadline::never());
  });
  EXPECT_TRUE(fails_with(result, Errc::cancelled));
}

TEST(Runtime, RefusesNestingAndBadOptions) {
  EXPECT_TRUE(fails_with(Runtime().run([] { return Runtime().run([] {}); }), Errc::invalid_argument, "from a fiber"));
  EXPECT_TRUE(fails_with(Runtime({.processors = 1025}).run([] {}), Errc::invalid_argument, "1024"));
}

TEST(Runtime, ASocketOutlastsItsRunButNoLongerWorks) {
  TcpStream kept = must(Runtime().run([] { return std::move(tcp_pair().first); }));
  EXPECT_TRUE(fails_with(kept.write_all("x"), Errc::not_in_fiber));
  EXPECT_TRUE(fails_with(Runtime().run([&] { return kept.write_all("x"); }), Errc::invalid_argument, "earlier run"));
}

TEST(Runtime, StartsInTheBackgroundAndAgain) {
  if (!has_threads()) return;
  Runtime runtime(several_processors);
  for (int round = 0; round < 20; ++round) {
    must(runtime.start());
    EXPECT_TRUE(fails_with(runtime.start(), Errc::invalid_argument, "already running"));
    EXPECT_EQ(must(must(runtime.spawn([&] { return round; })).join()), round);
    auto sleeper = must(runtime.spawn([] { return sleep(Deadline::never()); }));
    runtime.stop();
    EXPECT_TRUE(sleeper.is_done());
  }
}

FIBER_TEST(Inspect, DumpSaysWhoWaitsForWhatSinceWhen) {
  Channel<int> silent;
  const unsigned line = std::source_location::current().line() + 1;
  const auto waiter = must(spawn([&] { return silent.receive(); }, {.name = "listener"}));
  wait_until_parked("listener");
  must(sleep(5ms));

  const auto fibers = list_fibers();
  const auto found = std::ranges::find(fibers, "listener", &FiberInfo::name);
  ASSERT_NE(found, fibers.end());
  EXPECT_GE(found->elapsed, 5ms);
  const std::string expected = "\"listener\" (scheduler_test.cpp:" + std::to_string(line) + "): channel receive for ";
  EXPECT_NE(dump_fibers().find(expected), std::string::npos) << dump_fibers();
  EXPECT_EQ(std::ranges::find(fibers, "test", &FiberInfo::name)->state, "running");
}

FIBER_TEST_WITH(one_thread, Inspect, CountersFollowTheWork) {
  auto pair = tcp_pair();
  const Counters before = counters();
  auto reader = spawn_parked([&] { return read_some(pair.second); });
  EXPECT_EQ(counters().fibers, before.fibers + 1);
  must(pair.first.write_all("x"));
  must(reader.join());

  const Counters after = counters();
  EXPECT_EQ(after.fibers, before.fibers);
  EXPECT_EQ(after.spawned, before.spawned + 1);
  EXPECT_EQ(after.processors, 1U);
  EXPECT_GT(after.io_parks, before.io_parks);
  EXPECT_GT(after.polls, before.polls);
  EXPECT_GT(after.events, before.events);
  EXPECT_GT(after.switches, before.switches);
}

}  // namespace
}  // namespace polder::testing
