#include <gtest/gtest.h>

#include <array>
#include <cstdlib>
#include <memory>
#include <polder/polder.hpp>
#include <polder/testing/gtest.hpp>
#include <vector>

#include "runtime/scheduler/own_thread.hpp"
#include "runtime/scheduler/scheduler.hpp"
#include "runtime/scheduler/stack_pool.hpp"
#include "runtime/scheduler/worker.hpp"
#include "tests/interleavings/kernel.hpp"

namespace polder::interleavings {
namespace {

using namespace std::chrono_literals;
using detail::Lane;
using testing::must;

enum class Depth : std::uint8_t { full, one_fewer };

// Checks `body` as the first fiber, under every interleaving. The monitor is off as a rule, since it would make up
// for a lost wake-up. `POLDER_PREEMPTIONS` raises the bound. A scenario with many threads has `one_fewer`.
void check(unsigned processors, const std::function<void(Kernel&)>& body, Depth depth = Depth::full,
           Monitor monitor = Monitor::off) {
  // A pool that still had to grow would make one run differ from the next.
  std::vector<detail::Stack> stacks(200);
  for (auto& stack : stacks)
    stack = {must(detail::take_stack(platform::default_stack_size)), platform::default_stack_size};
  for (const auto& stack : stacks) detail::give_back_stack(stack);

  const char* bound = std::getenv("POLDER_PREEMPTIONS");
  const unsigned preemptions = bound ? static_cast<unsigned>(std::stoul(bound)) : 2;
  const std::uint64_t runs = explore(preemptions - (depth == Depth::full ? 0 : 1), [&] {
    if (::testing::Test::HasFailure()) std::abort();
    must(run_on_a_kernel(processors, monitor, body));
  });
  std::printf("%llu interleavings\n", static_cast<unsigned long long>(runs));
  EXPECT_GT(runs, 10U);
}

platform::Thread outsider(std::function<void()> body) { return must(platform::Thread::start(std::move(body))); }

TEST(Sleeping, WorkFromOutsideWakesAWorker) {
  check(1, [](Kernel&) {
    Semaphore work;
    const auto thread = outsider([&] {
      work.release();
      work.release();
    });
    must(work.acquire());
    must(work.acquire());
    thread.join();
  });
}

TEST(Sleeping, NewFibersBehindAHeldThreadAreStolen) {
  check(2, [](Kernel&) {
    int ran = 0;
    Group group;
    for (int index = 0; index < 2; ++index) must(group.spawn([&] { ++ran; }));
    block_until([&] { return ran == 2; });
  });
}

TEST(Sleeping, ARunNextFiberBehindAHeldThreadIsStolen) {
  check(2, [](Kernel&) {
    Semaphore go;
    bool has_run = false;
    const auto woken = must(spawn([&] { has_run = go.acquire().has_value(); }));
    must(yield());
    go.release();
    block_until([&] { return has_run; });
  });
}

TEST(Sleeping, ATimerStartedAsAnotherWorkerGoesToSleepFires) {
  check(2, [](Kernel&) { EXPECT_TRUE(sleep(1ms)); });
}

TEST(Sleeping, EachPollerWakesItsOwnWorker) {
  check(2, [](Kernel& kernel) {
    detail::PollDesc& desc = kernel.new_desc();
    for (const std::size_t processor : {1U, 0U}) {
      kernel.poller(processor).post(desc.token());
      EXPECT_TRUE(desc.wait(Lane::read));
    }
  });
}

TEST(Monitor, OffersABatchThatAHeldWorkerHadKept) {
  check(
      2,
      [](Kernel& kernel) {
        const std::array descs{&kernel.new_desc(), &kernel.new_desc()};
        int running = 0;
        Group group;
        for (detail::PollDesc* desc : descs) {
          must(group.spawn([&running, desc] {
            EXPECT_TRUE(desc->wait(Lane::read));
            ++running;
            block_until([&] { return running == 2; });
          }));
        }
        must(sleep(10ms));
        kernel.poller(0).post(descs[0]->token(), descs[1]->token());
        must(group.join());
      },
      Depth::one_fewer, Monitor::on);
}

TEST(Sleeping, AWorkerWithSlowTurnsLendsItsPoller) {
  check(
      2,
      [](Kernel& kernel) {
        detail::PollDesc& desc = kernel.new_desc();
        bool has_read = false;
        const auto reader = must(spawn([&] { has_read = static_cast<bool>(desc.wait(Lane::read)); }));
        pinned([&] {
          block_until([] { return false; }, platform::now() + 2ms);
          must(sleep(1ms));
          kernel.poller(platform::current_worker()->processor().index()).post(desc.token());
          block_until([&] { return has_read; });
        });
      },
      Depth::one_fewer);
}

TEST(Sleeping, WorkFromOutsideForAHeldProcessorReachesAnother) {
  check(
      2,
      [](Kernel&) {
        Semaphore go;
        bool has_run = false;
        const auto woken = must(spawn([&] { has_run = go.acquire().has_value(); }));
        must(sleep(10ms));
        const auto thread = outsider([&] { go.release(); });
        block_until([&] { return has_run; });
        thread.join();
      },
      Depth::one_fewer);
}

TEST(Monitor, ReachesTheTimersAndSocketsOfAHeldWorker) {
  for (const unsigned processors : {1U, 2U}) {
    check(
        processors,
        [](Kernel& kernel) {
          detail::PollDesc& desc = kernel.new_desc();
          int done = 0;
          const auto reader = must(spawn([&] { done += desc.wait(Lane::read) ? 1 : 0; }));
          const auto sleeper = must(spawn([&] { done += sleep(1ms) ? 1 : 0; }));
          must(yield());
          kernel.poller(platform::current_worker()->processor().index()).post(desc.token());
          block_until([&] { return done == 2; });
        },
        Depth::one_fewer, Monitor::on);
  }
}

TEST(Triggers, APendingFiberStartsOnceWhateverRaces) {
  check(
      2,
      [](Kernel&) {
        auto first = std::make_unique<Event>();
        Event second;
        int runs = 0;
        Group group;
        const Trigger trigger = first->when_set() | second.when_set() | Trigger(1ms);
        const auto setter = outsider([&] { second.set(); });
        const auto canceller = outsider([&] { group.cancel(); });
        must(group.spawn_when(trigger, [&] { ++runs; }));
        first.reset();
        must(group.join());
        EXPECT_EQ(runs, 1);
        setter.join();
        canceller.join();
      },
      Depth::one_fewer);
}

TEST(Triggers, InputThatRacesWithTheSpawnIsNotMissed) {
  check(2, [](Kernel& kernel) {
    detail::PollDesc& desc = kernel.new_desc();
    const Trigger trigger = desc.when_readable([&]() -> Result<> {
      kernel.poller(1).post(desc.token());
      return fail(Errc::would_block);
    });
    Group group;
    must(group.spawn_when(trigger, [] {}));
    must(group.join());
  });
}

TEST(Mutex, EveryWaiterGetsItAndNeverTwoAtOnce) {
  check(1, [](Kernel&) {
    Mutex mutex;
    int holders = 0;
    const auto use = [&] {
      const std::lock_guard guard(mutex);
      EXPECT_EQ(++holders, 1);
      step();
      --holders;
    };
    const auto once = outsider(use);
    const auto twice = outsider([&] {
      use();
      use();
    });
    use();
    once.join();
    twice.join();
  });
}

TEST(Mutex, ACancelledWaiterStrandsNoOther) {
  check(1, [](Kernel&) {
    Mutex mutex;
    mutex.lock();
    auto first = must(spawn([&] { return mutex.acquire().has_value(); }));
    auto second = must(spawn([&] { return mutex.acquire().has_value(); }));
    must(yield());
    const auto canceller = outsider([&] { first.cancel(); });
    const auto rival = outsider([&] { const std::lock_guard guard(mutex); });
    mutex.unlock();
    EXPECT_TRUE(must(second.join()));
    canceller.join();
    rival.join();
  });
}

TEST(RunQueue, EachTurnRunsOnceAndOnOneThread) {
  check(2, [](Kernel&) {
    std::array<int, 2> turns{};
    Group group;
    for (int& count : turns) {
      must(group.spawn([&count] {
        ++count;
        must(yield());
        ++count;
      }));
    }
    must(group.join());
    EXPECT_EQ(turns, (std::array{2, 2}));
  });
}

TEST(Waiters, AValueThatRacesACancelArrivesOrStays) {
  check(1, [](Kernel&) {
    Channel<int> channel;
    auto receiver = must(spawn([&] { return channel.receive(); }));
    bool was_sent = false;
    const auto sender = outsider([&] { was_sent = channel.try_send(7).has_value(); });
    const auto canceller = outsider([&] { receiver.cancel(); });
    const Result<int> received = receiver.join();
    sender.join();
    canceller.join();
    EXPECT_EQ(received.has_value(), was_sent);
  });
}

TEST(Slots, AnEventThatRacesADeadlineIsUsedOrKept) {
  check(1, [](Kernel& kernel) {
    detail::PollDesc& desc = kernel.new_desc();
    const auto poller = outsider([&] {
      detail::WakeList woken;
      desc.notify({.read = true}, woken);
    });
    const auto mover = outsider([&] { desc.set_deadline(Lane::read, Time()); });
    const detail::Status first = desc.wait(Lane::read);
    poller.join();
    mover.join();
    EXPECT_NE(static_cast<bool>(desc.wait(Lane::read)), static_cast<bool>(first));
  });
}

TEST(Slots, CloseWakesAReaderAndOutlastsItsTurn) {
  check(1, [](Kernel& kernel) {
    detail::PollDesc& desc = kernel.new_desc();
    bool is_reading = false;
    const auto closer = outsider([&] {
      desc.close_transfers();
      EXPECT_FALSE(is_reading);
    });
    if (desc.take_turn(Lane::read)) {
      is_reading = true;
      EXPECT_EQ(desc.wait(Lane::read).error(), Errc::closed);
      is_reading = false;
      desc.end_turn(Lane::read);
    }
    closer.join();
  });
}

TEST(Slots, AStaleEventNeverReachesTheNextOwner) {
  check(1, [](Kernel&) {
    detail::PollDescPool pool;
    detail::PollDesc& desc = pool.acquire();
    const auto poller = outsider([token = desc.token()] {
      detail::WakeList woken;
      detail::PollDesc::notify_token(token, {.read = true}, woken);
    });
    pool.release(desc);
    detail::PollDesc& reused = pool.acquire();
    reused.set_deadline(Lane::read, 1ms);
    EXPECT_EQ(reused.wait(Lane::read).error(), Errc::timed_out);
    poller.join();
  });
}

// What the monitor does to a stalled worker, at a moment that the explorer chooses.
platform::Thread replace_this_worker() {
  return outsider([&scheduler = platform::current_worker()->scheduler(),
                   &processor = platform::current_worker()->processor()] { must(scheduler.hand_over(processor)); });
}

TEST(Replacement, TheSpareRunsWhatWaitsBehindAHeldThread) {
  check(1, [](Kernel&) {
    bool has_run = false;
    const auto behind = must(spawn([&] { has_run = true; }));
    const auto monitor = replace_this_worker();
    block_until([&] { return has_run; });
    monitor.join();
  });
}

TEST(Replacement, AWorkerThatGoesToSleepMeanwhileLosesNoWakeUp) {
  check(1, [](Kernel&) {
    const auto monitor = replace_this_worker();
    EXPECT_TRUE(yield());
    EXPECT_TRUE(sleep(1ms));
    monitor.join();
  });
}

void expect_to_stay_on_this_worker() {
  const detail::Worker* own = platform::current_worker();
  must(yield());
  EXPECT_EQ(platform::current_worker(), own);
  must(sleep(1ms));
  EXPECT_EQ(platform::current_worker(), own);
}

TEST(Pinning, AFiberReachesItsWorkerWhereverThatSleeps) {
  check(2, [](Kernel&) { pinned(expect_to_stay_on_this_worker); });
}

TEST(Pinning, AReplacedWorkerStaysForItsFiber) {
  check(1, [](Kernel&) {
    pinned([] {
      const auto monitor = replace_this_worker();
      expect_to_stay_on_this_worker();
      monitor.join();
    });
  });
}

void on_own_thread(bool is_quick, const std::function<void()>& call) {
  detail::BlockingSite site{.probation = is_quick ? 0U : 1U};
  must(detail::run_on_own_thread(*detail::current_fiber(), site, call));
}

TEST(OwnThread, OthersGoOnWhileATenantWaits) {
  for (const bool is_quick : {true, false}) {
    check(1, [&](Kernel&) {
      Semaphore go;
      const auto behind = must(spawn([&] { go.release(); }));
      on_own_thread(is_quick, [&] { must(go.acquire()); });
    });
  }
}

TEST(OwnThread, ACancelAndATimerRaceWithTheEndOfAKernelWait) {
  for (const bool ends_by_itself : {true, false}) {
    check(1, [&](Kernel&) {
      const auto wait_in_kernel = [&] {
        bool was_interrupted = false;
        const auto interrupt = [&] { was_interrupted = true; };
        const detail::Callback erased(interrupt);
        if (!begin_kernel_wait(*detail::current_fiber(), detail::WaitKind::read, erased)) return;
        if (!ends_by_itself) block_until([&] { return was_interrupted; });
        const bool was_claimed = end_kernel_wait(*detail::current_fiber());
        EXPECT_EQ(was_claimed, was_interrupted);
      };
      auto tenant = must(spawn([&] { return with_timeout(1ms, [&] { on_own_thread(false, wait_in_kernel); }); }));
      must(yield());
      if (ends_by_itself) tenant.cancel();
      must(tenant.wait());
    });
  }
}

TEST(ThreeProcessors, EachHeldThreadWakesTheNext) {
  check(
      3,
      [](Kernel&) {
        int running = 1;
        Group group;
        for (int index = 0; index < 2; ++index) {
          must(group.spawn([&] {
            ++running;
            block_until([&] { return running == 3; });
          }));
        }
        block_until([&] { return running == 3; });
      },
      Depth::one_fewer);
}

TEST(Select, TakesExactlyOneOfTwoRacingValues) {
  check(1, [](Kernel&) {
    std::array<Channel<int>, 2> channels;
    int sent = 0;
    int received = 0;
    const auto offer = [&](Channel<int>& channel) { return outsider([&] { sent += channel.try_send(1) ? 1 : 0; }); };
    const auto first = offer(channels[0]);
    const auto second = offer(channels[1]);
    const auto take = [&](Result<int> value) { received += *value; };
    must(select(channels[0].on_receive(take), channels[1].on_receive(take), on_deadline(1ms, [] {})));
    first.join();
    second.join();
    EXPECT_LE(sent, 1);
    EXPECT_EQ(received, sent);
  });
}

TEST(Channels, AValueThatIsStillMovingInOutlastsAClose) {
  check(1, [](Kernel&) {
    Channel<std::unique_ptr<int>> channel(1);
    int sent = 0;
    const auto sender = outsider([&] {
      while (sent < 2 && channel.send(std::make_unique<int>(sent))) ++sent;
    });
    const auto closer = outsider([&] { channel.close(); });
    int received = 0;
    while (const auto value = channel.receive()) EXPECT_EQ(**value, received++);
    sender.join();
    closer.join();
    EXPECT_EQ(received, sent);
  });
}

TEST(Condition, ANotificationNeverSlipsBetweenTheUnlockAndTheWait) {
  check(1, [](Kernel&) {
    Mutex mutex;
    Condition changed;
    bool is_set = false;
    const auto setter = outsider([&] {
      const std::lock_guard guard(mutex);
      is_set = true;
      changed.notify_one();
    });
    {
      auto held = must(mutex.acquire());
      EXPECT_TRUE(changed.wait(held, [&] { return is_set; }));
    }
    setter.join();
  });
}

// Once a fiber waits for the thing, a cancel races its destruction. Its memory then reads as a lock that is held, so a
// late holder would spin for ever.
template <class Thing, class Use>
void check_destruction(Use use) {
  check(1, [&](Kernel&) {
    alignas(Thing) std::array<unsigned char, sizeof(Thing)> memory{};
    Thing* thing = std::construct_at(reinterpret_cast<Thing*>(memory.data()));
    auto waiter = must(spawn([&] { return use(*thing).has_value(); }));
    must(yield());
    const auto canceller = outsider([&] { waiter.cancel(); });
    const auto destroyer = outsider([&] {
      std::destroy_at(thing);
      memory.fill(1);
    });
    EXPECT_FALSE(must(waiter.join()));
    canceller.join();
    destroyer.join();
    EXPECT_EQ(std::ranges::count(memory, 1), std::ssize(memory));
  });
}

TEST(Destruction, OfASemaphoreOutlastsItsWaiter) {
  check_destruction<Semaphore>([](Semaphore& semaphore) { return semaphore.acquire(); });
}

TEST(Destruction, OfAChannelOutlastsASelect) {
  check_destruction<Channel<int>>(
      [](Channel<int>& channel) { return select(channel.on_receive([](Result<int> value) { return value; })); });
}

TEST(Destruction, OfAConditionOutlastsItsWaiter) {
  Mutex mutex;
  check_destruction<Condition>([&](Condition& condition) {
    std::unique_lock held(mutex);
    return condition.wait(held);
  });
}

}  // namespace
}  // namespace polder::interleavings

polder::Result<std::shared_ptr<polder::detail::Network>> polder::detail::make_network(std::size_t /*processors*/) {
  return fail(Errc::not_supported);
}

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}
