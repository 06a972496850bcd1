#include <atomic>
#include <vector>

#include "tests/support/support.hpp"

namespace polder::testing {
namespace {

void count_while_yielding_under_a_mutex() {
  Mutex mutex;
  int total = 0;
  Group group;
  for (int index = 0; index < 100; ++index) {
    must(group.spawn([&] {
      for (int round = 0; round < 20; ++round) {
        const auto guard = must(mutex.acquire());
        const int seen = total;
        must(yield());
        total = seen + 1;
      }
    }));
  }
  must(group.join());
  EXPECT_EQ(total, 2000);
}

TEST(Sync, MutexParksOnlyTheFiber) {
  run_test(count_while_yielding_under_a_mutex, one_thread);
  run_test(count_while_yielding_under_a_mutex, several_processors);
}

FIBER_TEST_WITH(one_thread, Sync, ARunningFiberTakesAMutexAheadOfAWaiterOnlyUntilThatHasTried) {
  Mutex mutex;
  mutex.lock();
  std::string order;
  const auto wait_as = [&](const char* name) {
    return spawn_parked(
        [&, name] {
          const std::lock_guard guard(mutex);
          order += name;
        },
        name);
  };
  auto first = wait_as("a");
  auto second = wait_as("b");
  mutex.unlock();
  ASSERT_TRUE(mutex.try_lock());
  must(yield());
  mutex.unlock();
  EXPECT_FALSE(mutex.try_lock());
  must(second.join());
  EXPECT_EQ(order, "ab");
}

FIBER_TEST(Sync, PlainLockOutlastsCancellation) {
  Mutex mutex;
  mutex.lock();
  bool entered = false;
  auto locker = spawn_parked([&] {
    const std::lock_guard guard(mutex);
    entered = true;
  });
  locker.cancel();
  wait_until_parked("parked");
  EXPECT_FALSE(entered);
  mutex.unlock();
  must(locker.join());
  EXPECT_TRUE(entered);
  EXPECT_TRUE(mutex.try_lock());
}

FIBER_TEST(Sync, SemaphoreServesInOrderAndSkipsTheCancelled) {
  Semaphore semaphore;
  auto first = spawn_parked([&] { return semaphore.acquire(); }, "first");
  auto second = spawn_parked([&] { return semaphore.acquire(); }, "second");
  auto third = spawn_parked([&] { return semaphore.acquire(); }, "third");
  first.cancel();
  semaphore.release();
  must(second.join());
  EXPECT_FALSE(third.is_done());
  semaphore.release(2);
  must(third.join());
  EXPECT_TRUE(semaphore.try_acquire());
  EXPECT_FALSE(semaphore.try_acquire());
}

FIBER_TEST(Sync, ConditionPassesTurnsWithoutLosingOne) {
  Mutex mutex;
  Condition changed;
  int turn = 0;
  Group group;
  for (int player = 0; player < 5; ++player) {
    must(group.spawn([&, player] {
      for (int round = 0; round < 300; ++round) {
        std::unique_lock lock(mutex);
        must(changed.wait(lock, [&] { return turn % 5 == player; }));
        ++turn;
        changed.notify_all();
      }
    }));
  }
  must(group.join());
  EXPECT_EQ(turn, 1500);
}

FIBER_TEST(Sync, CancelledConditionWaitHoldsTheMutexAndUsesNoNotification) {
  Mutex mutex;
  Condition condition;
  const auto wait = [&] {
    std::unique_lock lock(mutex);
    Result<> result = condition.wait(lock);
    EXPECT_FALSE(mutex.try_lock());
    return result;
  };
  auto first = spawn_parked(wait, "first");
  auto second = spawn_parked(wait, "second");
  first.cancel();
  condition.notify_one();
  EXPECT_TRUE(fails_with(first.join(), Errc::cancelled));
  must(second.join());
}

}  // namespace
}  // namespace polder::testing
