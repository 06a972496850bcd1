#include <atomic>
#include <functional>
#include <mutex>
#include <set>
#include <thread>
#include <vector>

#include "runtime/io/turn.hpp"
#include "tests/native/thread_id.hpp"
#include "tests/support/support.hpp"

namespace polder::testing {
namespace {

// Holds the thread, as a long computation would.
void spin_until(const std::atomic<bool>& flag) {
  while (!flag) std::this_thread::yield();
}

// Only other workers can help here, since the monitor adds none.
const RuntimeOptions two_unaided{.processors = 2, .stall_limit = Duration::forever()};

FIBER_TEST_WITH(two_unaided, Workers, AWokenFiberDoesNotWaitForItsBusyWaker) {
  for (int round = 0; round < 100; ++round) {
    Semaphore go;
    std::atomic<bool> has_run = false;
    auto woken = spawn_parked([&] { has_run = go.acquire().has_value(); });
    go.release();
    spin_until(has_run);
    must(woken.join());
  }
  EXPECT_GT(counters().steals, 0U);
}

// A fiber that an event has woken spins until a timer and another socket have been served.
void serve_others_beside_a_spinner() {
  auto trigger = tcp_pair();
  auto other = tcp_pair();
  std::atomic<bool> is_spinning = false;
  std::atomic<bool> others_served = false;
  auto reader = spawn_parked([&] { return read_some(other.second); }, "reader");
  auto spinner = spawn_parked(
      [&] {
        must(read_some(trigger.second));
        is_spinning = true;
        spin_until(others_served);
      },
      "spinner");
  must(trigger.first.write_all("x"));
  while (!is_spinning) must(sleep(1ms));
  must(sleep(1ms));
  must(other.first.write_all("y"));
  EXPECT_EQ(must(reader.join()), "y");
  others_served = true;
  must(spinner.join());
}

TEST(Workers, ConnectionsSpreadEvenlyOverThePollers) {
  run_test(
      [] {
        const TcpListener listener = must(listen("127.0.0.1:0"));
        std::vector<detail::Owned<detail::StreamHandle>> connections;
        const auto dial_up_to = [&](std::size_t count) {
          while (connections.size() < count)
            connections.push_back(must(must(detail::current_network())->dial(listener.address(), {})));
          for (std::size_t processor = 0; processor < 4; ++processor)
            EXPECT_NEAR(static_cast<double>(std::ranges::count(connections, processor, &detail::Handle::processor)),
                        static_cast<double>(count) / 4, 3);
        };
        dial_up_to(40);
        std::erase_if(connections,
                      [](const detail::Owned<detail::StreamHandle>& each) { return each->processor() == 2; });
        dial_up_to(80);
      },
      {.processors = 4});
}

FIBER_TEST_WITH(two_unaided, Workers, AnotherTakesOverPollingFromABusyOne) {
  for (int round = 0; round < 20; ++round) serve_others_beside_a_spinner();
}

FIBER_TEST_WITH(RuntimeOptions{.processors = 1}, Monitor, ASpareTakesOverAndLaterRetires) {
  for (int round = 0; round < 5; ++round) serve_others_beside_a_spinner();
  EXPECT_GE(counters().stalls, 5U);
  while (counters().threads > 3) must(sleep(50ms));
}

FIBER_TEST_WITH(RuntimeOptions{.processors = 1}, Monitor, ACrowdOfStallsIsMetInHaste) {
  constexpr int crowd = 100;
  std::mutex gate;
  std::atomic<int> stalled = 0;
  std::atomic<bool> opens = false;
  std::atomic<bool> is_shut = false;
  std::thread keeper([&] {
    const std::lock_guard guard(gate);
    is_shut = true;
    while (!opens) std::this_thread::sleep_for(1ms);
  });
  while (!is_shut) must(sleep(1ms));
  Group group;
  for (int index = 0; index < crowd; ++index) {
    must(group.spawn([&] {
      ++stalled;
      const std::lock_guard guard(gate);
    }));
  }
  must(sleep(1ms));
  EXPECT_LT(stalled, crowd);
  while (stalled < crowd) must(sleep(1ms));
  EXPECT_LT(counters().stalls, unsigned{crowd});  // The others did not cost a whole `stall_limit`.
  opens = true;
  keeper.join();
  must(group.join());
}

void wait_in_every_way_on_one_thread(Semaphore& baton) {
  const auto own = this_thread_id();
  for (int round = 0; round < 100; ++round) {
    must(pinned([] { return yield(); }));
    must(sleep(20us));
    must(baton.acquire());
    must(blocking([] {}));
    baton.release();
    ASSERT_EQ(this_thread_id(), own);
  }
}

FIBER_TEST(Pinned, AFiberResumesOnItsThread) {
  Semaphore baton(1);
  Group group;
  for (int index = 0; index < 12; ++index) {
    must(group.spawn([&] { pinned([&] { wait_in_every_way_on_one_thread(baton); }); }));
  }
  must(group.join());
}

FIBER_TEST_WITH(RuntimeOptions{.processors = 1}, Pinned, AReplacedWorkerStaysForItsFibers) {
  Semaphore baton(1);
  pinned([&] {
    std::atomic<bool> has_run = false;
    auto behind = must(spawn([&] {
      has_run = true;
      return this_thread_id();
    }));
    spin_until(has_run);
    EXPECT_NE(must(behind.join()), this_thread_id());
    wait_in_every_way_on_one_thread(baton);
  });
}

TEST(Monitor, NamesTheCulpritAndWithOneThreadDoesNoMore) {
  std::atomic<bool> reported = false;
  const auto on_stall = [&](const FiberInfo& fiber) {
    if (fiber.name != "hog") return;
    EXPECT_GE(fiber.elapsed, 10ms);
    reported = true;
  };
  run_test(
      [&] {
        bool has_run = false;
        auto hog = must(spawn(
            [&] {
              const auto bystander = must(spawn([&] { has_run = true; }));
              spin_until(reported);
              std::this_thread::sleep_for(30ms);  // Time for a spare to start, if one wrongly would.
              EXPECT_FALSE(has_run);
            },
            {.name = "hog"}));
        must(hog.join());
      },
      {.one_thread = true, .on_stall = on_stall});
}

TEST(Workers, OneThreadModeKeepsEveryFiberOnTheCallersThread) {
  thread_local int marker = 0;
  marker = 42;
  run_test(
      [] {
        Group group;
        for (int index = 0; index < 50; ++index) {
          must(group.spawn([] {
            must(sleep(100us));
            EXPECT_EQ(must(blocking([] { return marker; })), 0);
            EXPECT_EQ(marker, 42);
          }));
        }
        must(group.join());
      },
      {.processors = 8, .one_thread = true});
}

TEST(Threads, ShareChannelsAndLocksWithTwoRuntimes) {
  Runtime first(several_processors);
  Runtime second(one_thread);
  must(first.start());
  must(second.start());
  Channel<int> in;
  Channel<int> between(2);
  Channel<int> out;
  Mutex mutex;
  int steps = 0;
  const auto add_one = [&](Channel<int>& from, Channel<int>& to) {
    while (const auto value = from.receive()) {
      must(to.send(*value + 1));
      const std::lock_guard guard(mutex);
      ++steps;
    }
    to.close();
  };
  Channel<int> last;
  auto one = must(first.spawn([&] { add_one(in, between); }));
  auto two = must(second.spawn([&] { add_one(between, last); }));
  std::thread three([&] { add_one(last, out); });
  for (int value = 0; value < 2000; ++value) {
    must(in.send(value));
    EXPECT_EQ(must(out.receive()), value + 3);
  }
  must(select(out.on_receive([](const Result<int>&) { ADD_FAILURE(); }), on_deadline(1ms, [] {})));
  in.close();
  three.join();
  must(one.join());
  must(two.join());
  EXPECT_EQ(steps, 6000);
}

TEST(Threads, ATimeoutBoundsTheWaitsOfAPlainThread) {
  Channel<int> channel(1);
  Semaphore semaphore;
  const auto receive = [&] { return channel.receive(); };
  EXPECT_TRUE(fails_with(with_timeout(1ms, receive), Errc::timed_out, "channel receive: timed out"));
  EXPECT_TRUE(fails_with(with_timeout(1ms, [&] { return semaphore.acquire(); }), Errc::timed_out));
  const auto select_until = [&](Deadline deadline) {
    return select(channel.on_receive([](const Result<int>&) { ADD_FAILURE(); }), on_deadline(deadline, [] {}));
  };
  EXPECT_TRUE(fails_with(with_timeout(1ms, [&] { return select_until(1h); }), Errc::timed_out));
  EXPECT_TRUE(with_timeout(1h, [&] { return select_until(1ms); }));

  must(with_timeout(1ms, [&] {
    EXPECT_TRUE(fails_with(with_timeout(1h, receive), Errc::cancelled));
    EXPECT_TRUE(is_cancelled());
    EXPECT_TRUE(shielded([&] { return select_until(1ms); }));
  }));
  EXPECT_FALSE(is_cancelled());
  must(channel.send(7));
  EXPECT_EQ(must(receive()), 7);
}

TEST(Threads, APlainThreadsTimeoutReachesAFiberThroughJoin) {
  Runtime runtime({.processors = 1});
  must(runtime.start());
  auto sleeper = must(runtime.spawn([] { return sleep(Deadline::never()); }));
  EXPECT_TRUE(fails_with(with_timeout(1ms, [&] { return sleeper.join(); }), Errc::timed_out));
}

TEST(Threads, AFiberHandedInAsTheRunEndsIsRunOrRefused) {
  for (int round = 0; round < 100; ++round) {
    Runtime runtime({.processors = 2});
    must(runtime.start());
    std::atomic<int> ran = 0;
    int accepted = 0;
    Group group;
    std::thread stopper([&] { runtime.stop(); });
    while (accepted < 200 && group.spawn_on(runtime, [&] { ++ran; })) ++accepted;
    stopper.join();
    must(group.join());
    ASSERT_EQ(ran, accepted);
  }
}

// `start` copies the options after its look at the last run and before it begins the next, so a test can
// act in between.
struct CallsWhenCopied {
  explicit CallsWhenCopied(const std::function<void()>& call) : hook(call) {}
  CallsWhenCopied(const CallsWhenCopied& other) : hook(other.hook) {
    if (hook) hook();
  }
  void operator()(const FiberInfo& /*stalled*/) const {}

  const std::function<void()>& hook;
};

TEST(Threads, ARuntimeStartsAgainJustAsAFiberEndsItsRun) {
  std::function<void()> while_starting;
  Runtime runtime({.processors = 1, .on_stall = CallsWhenCopied(while_starting)});
  must(runtime.start());
  Semaphore may_stop;
  auto stopper = must(runtime.spawn([&] {
    must(may_stop.acquire());
    runtime.stop();
  }));
  while_starting = [&] {
    may_stop.release();
    while (runtime.counters().processors != 0) std::this_thread::yield();
  };
  must(runtime.start());
  must(stopper.join());
  EXPECT_EQ(must(must(runtime.spawn([] { return 1; })).join()), 1);
}

TEST(Threads, AFiberThatStartsItsOwnRuntimeDoesNotHoldUpAStop) {
  Runtime runtime({.processors = 1});
  must(runtime.start());
  auto starter = must(runtime.spawn([&] {
    EXPECT_FALSE(sleep(Deadline::never()));
    // Nothing shows when `stop` begins to wait, so this goes on for many times as long as that takes.
    for (int round = 0; round < 1000; ++round) {
      EXPECT_TRUE(fails_with(runtime.start(), Errc::invalid_argument, "start: this runtime is already running"));
      std::this_thread::yield();
    }
  }));
  runtime.stop();
  must(starter.join());
}

FIBER_TEST(Threads, MayCloseASocketUnderAFiber) {
  for (int round = 0; round < 100; ++round) {
    auto pair = tcp_pair();
    std::thread closer([&] { pair.first.close(); });
    EXPECT_TRUE(fails_with(read_some(pair.first), Errc::closed));
    must(blocking([&] { closer.join(); }));
  }
}

}  // namespace
}  // namespace polder::testing
