// A call has its thread to itself, on every native host. So what is right on threads is right in it.
#include <condition_variable>
#include <future>
#include <mutex>
#include <polder/posix.hpp>
#include <random>
#include <semaphore>
#include <shared_mutex>
#include <thread>

#include "tests/support/support.hpp"

namespace polder::testing {
namespace {

using std::this_thread::get_id;

// MinGW 12's `std::latch` loses a wake-up now and then, even between plain threads.
class Latch {
 public:
  explicit Latch(int count) : missing_(count) {}

  void arrive_and_wait() {
    std::unique_lock guard(mutex_);
    if (--missing_ == 0) complete_.notify_all();
    complete_.wait(guard, [this] { return missing_ == 0; });
  }

 private:
  std::mutex mutex_;
  std::condition_variable complete_;
  int missing_;
};

// One site for all, which `make_quick` can have run in place.
Result<> call(const std::function<void()>& body) { return cooperative(body); }

void make_quick() {
  for (int round = 0; round < 1000; ++round) must(call([] {}));
  must(yield());
}

TEST(OwnThread, NoOtherFiberRunsThere) {
  const auto check = [] {
    for (const bool is_quick : {false, true}) {
      if (is_quick) make_quick();
      std::atomic<std::thread::id> taken;
      const auto others = must(spawn([&] {
        while (yield()) ASSERT_NE(get_id(), taken.load());
      }));
      must(call([&] {
        taken = get_id();
        for (int round = 0; round < 20; ++round) must(sleep(100us));
        EXPECT_EQ(taken.exchange({}), get_id());
      }));
    }
  };
  for (const RuntimeOptions& options : {one_thread, RuntimeOptions{.processors = 1}, several_processors})
    run_test(check, options);
}

FIBER_TEST_WITH(one_thread, OwnThread, AFiberComesBackToItsThread) {
  const std::thread::id home = get_id();
  must(call([&] { EXPECT_NE(get_id(), home); }));
  EXPECT_EQ(get_id(), home);
}

FIBER_TEST_WITH((RuntimeOptions{.processors = 1}), OwnThread, PinnedFibersKeepTheirThreadsAroundACall) {
  Latch all(3);
  Group group;
  for (int index = 0; index < 3; ++index) {
    must(group.spawn([&] {
      pinned([&] {
        const std::thread::id home = get_id();
        must(sleep(1ms));
        must(call([&] { all.arrive_and_wait(); }));
        EXPECT_EQ(get_id(), home);
      });
    }));
  }
  must(group.join());
}

FIBER_TEST_WITH((RuntimeOptions{.processors = 1, .stall_limit = Duration::forever()}), OwnThread,
                AQuickSiteMayBlockAfterAllAndItsThreadsRetire) {
  constexpr int count = 50;
  const std::uint64_t at_first = counters().threads;
  make_quick();
  Latch all(count);
  Group group;
  for (int index = 0; index < count; ++index) must(group.spawn([&] { return call([&] { all.arrive_and_wait(); }); }));
  must(group.join());
  EXPECT_EQ(counters().stalls, 0U);
  while (counters().threads > at_first + 2) must(sleep(50ms));
}

// Each party does what the seed says. The sums do not depend on the order of their steps.
class Program {
 public:
  static constexpr int parties = 6;

  explicit Program(unsigned seed) : seed_(seed) {}

  void play(int party) {
    std::mt19937 own(seed_ * parties + static_cast<unsigned>(party));
    std::mt19937 common(seed_);
    *scratch() = party;
    for (int round = 0; round < 12; ++round) {
      take_step(static_cast<unsigned>(own()), party);
      if (common() % 4 == 0) wait_for_turn(party);
      sums_[7] += *scratch() == party ? 1 : 0;
    }
  }

  [[nodiscard]] std::vector<int> sums() const { return {sums_.begin(), sums_.end()}; }

 private:
  [[gnu::noinline]] static int* scratch() {
    static thread_local int value;
    return &value;
  }

  static void pause() { std::this_thread::sleep_for(50us); }

  // An update that any overlap loses.
  void add_slowly(std::size_t index, int amount) {
    const int before = sums_[index];
    pause();
    sums_[index] = before + amount;
  }

  void take_step(unsigned choice, int party) {
    switch (choice % 7) {
      case 0: {
        const std::lock_guard outer(outer_);
        const std::lock_guard inner(inner_);
        return add_slowly(0, party);
      }
      case 1: {
        const std::lock_guard inner(inner_);
        const std::lock_guard again(inner_);
        return add_slowly(0, 1);
      }
      case 2: {
        const std::lock_guard writing(table_);
        return add_slowly(1, party);
      }
      case 3: {
        const std::shared_lock reading(table_);
        const int before = sums_[1];
        pause();
        sums_[2] += sums_[1] == before ? 1 : 0;
        return;
      }
      case 4:
        permit_.acquire();
        add_slowly(3, party);
        return permit_.release();
      case 5:
        return std::call_once(once_, [this] { add_slowly(4, 1); });
      default:
        sums_[5] += std::async(std::launch::async, [party] { return pause(), party; }).get();
    }
  }

  void wait_for_turn(int party) {
    std::unique_lock guard(turn_mutex_);
    turned_.wait(guard, [&] { return sums_[6] % parties == party; });
    add_slowly(6, 1);
    turned_.notify_all();
  }

  const unsigned seed_;
  std::array<std::atomic<int>, 8> sums_{};
  std::mutex outer_;
  std::recursive_mutex inner_;
  std::shared_mutex table_;
  std::binary_semaphore permit_{1};
  std::once_flag once_;
  std::mutex turn_mutex_;
  std::condition_variable turned_;
};

FIBER_TEST(OwnThread, RandomProgramsEndAsOnThreadsBesideStallsAndDumps) {
  const auto nuisance = must(spawn([] {
    while (sleep(5ms)) {
      EXPECT_FALSE(dump_fibers(with_backtraces).empty());
      std::this_thread::sleep_for(15ms);
    }
  }));
  for (unsigned seed = 0; seed < 20; ++seed) {
    const auto on_threads = std::make_unique<Program>(seed);
    must(blocking([&] {
      std::array<std::jthread, Program::parties> threads;
      for (int party = 0; std::jthread& thread : threads) thread = std::jthread(&Program::play, &*on_threads, party++);
    }));
    if (seed % 2 == 0) make_quick();
    const auto in_calls = std::make_unique<Program>(seed);
    Group group;
    for (int party = 0; party < Program::parties; ++party)
      must(group.spawn([&, party] { return call([&] { in_calls->play(party); }); }));
    must(group.join());
    ASSERT_EQ(in_calls->sums(), on_threads->sums()) << "seed " << seed;
  }
}

}  // namespace
}  // namespace polder::testing
