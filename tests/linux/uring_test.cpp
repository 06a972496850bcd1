#include <sys/epoll.h>
#include <sys/prctl.h>

#include <atomic>
#include <cstdlib>
#include <thread>
#include <vector>

#include "backends/uring/uring_poller.hpp"
#include "tests/support/support.hpp"

namespace {
int ring_refusal = 0;
}

// The linker sends the library's call here, so that a test can refuse it as a container would.
// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" int __real_io_uring_queue_init_params(unsigned entries, io_uring* ring, io_uring_params* parameters);
extern "C" int __wrap_io_uring_queue_init_params(unsigned entries, io_uring* ring, io_uring_params* parameters) {
  return ring_refusal != 0 ? -ring_refusal : __real_io_uring_queue_init_params(entries, ring, parameters);
}
// NOLINTEND(bugprone-reserved-identifier)

namespace polder::testing {
namespace {

RuntimeOptions on_uring(unsigned processors) {
  return {.processors = processors,
          .backend = detail::Access::make<Backend>(must(detail::UringNetwork::open(processors)))};
}

std::vector<std::pair<TcpStream, TcpStream>> many_pairs() {
  std::vector<std::pair<TcpStream, TcpStream>> pairs(200);
  std::ranges::generate(pairs, tcp_pair);
  return pairs;
}

FIBER_TEST_WITH(on_uring(3), Uring, ACancelStormLosesNothing) {
  auto pairs = many_pairs();
  const std::string whole = pattern(2000);
  Group group;
  for (auto& pair : pairs) {
    must(group.spawn([&] {
      for (std::size_t start = 0; start < whole.size(); start += 100)
        must(pair.first.write_all(whole.substr(start, 100)));
    }));
    must(group.spawn([&] {
      std::string received;
      for (unsigned round = 0; received.size() < whole.size(); ++round) {
        received += with_timeout(5us * (1U << round % 12), [&] { return read_some(pair.second); }).value_or("");
      }
      EXPECT_TRUE(received == whole);
    }));
  }
  must(group.join());
}

FIBER_TEST_WITH(on_uring(1), Uring, ABatchLargerThanTheRingKeepsEachResultApart) {
  auto pairs = many_pairs();
  Group servers;
  for (auto& pair : pairs) must(servers.spawn([&] { return copy(pair.second, pair.second); }, {.name = "server"}));
  for (unsigned round = 1; round <= 3; ++round) {
    wait_until_parked("server", 200);
    for (unsigned index = 0; index < pairs.size(); ++index)
      must(pairs[index].first.write_all(pattern(index + 1, round)));
    for (unsigned index = 0; index < pairs.size(); ++index)
      EXPECT_EQ(read_text(pairs[index].first, index + 1), pattern(index + 1, round));
  }
  for (auto& pair : pairs) pair.first.close();
  must(servers.join());
}

// The kernel interrupts such a wait for any work that it has for the thread.
bool is_interrupted_within(std::chrono::milliseconds length) {
  const detail::Descriptor nothing(epoll_create1(0));
  epoll_event event{};
  return epoll_wait(nothing.get(), &event, 1, static_cast<int>(length.count())) != 0;
}

TEST(Uring, NeverInterruptsACallOnAWorkersThread) {
  run_test(
      [] {
        auto pairs = many_pairs();
        Group servers;
        for (auto& pair : pairs) must(servers.spawn([&] { return copy(pair.second, pair.second); }));
        for (int round = 0; round < 5; ++round) {
          for (auto& pair : pairs) must(pair.first.write_all("x"));
          EXPECT_FALSE(is_interrupted_within(2ms));
          for (auto& pair : pairs) EXPECT_EQ(read_text(pair.first, 1), "x");
        }
      },
      on_uring(1));
  EXPECT_FALSE(is_interrupted_within(100ms));  // Nor when the run has ended.
}

FIBER_TEST_WITH(on_uring(1), Uring, AWriteThatWaitsForItsBatchGetsPastAHeldWorker) {
  auto pairs = many_pairs();
  std::atomic<std::size_t> answered = 0;
  std::atomic<std::size_t> woken = 0;
  Group servers;
  for (auto& pair : pairs) {
    const auto serve_one = [&] {
      EXPECT_EQ(read_text(pair.second, 2), "xx");
      const bool is_last = ++woken == pairs.size();
      for (unsigned round = 0; is_last && answered + 1 < pairs.size(); ++round) platform::relax(round);
      must(pair.second.write_all("y"));
      ++answered;
    };
    must(servers.spawn(serve_one, {.name = "server"}));
  }
  for (int round = 0; round < 2; ++round) {
    wait_for_a_poll();
    wait_until_parked("server", 200);
    for (auto& pair : pairs) must(pair.first.write_all("x"));
  }
  for (auto& pair : pairs) EXPECT_EQ(read_text(pair.first, 1), "y");
}

FIBER_TEST_WITH(on_uring(1), Uring, ABlockedOrRetiredThreadStrandsNoRequest) {
  for (int round = 0; round < 3; ++round) {
    auto pair = tcp_pair();
    auto reader = spawn_parked([&] { return read_some(pair.second); });
    wait_for_a_poll();
    platform::Parker served;
    std::atomic<bool> is_blocking = false;
    auto blocker = must(spawn([&] {
      is_blocking = true;
      served.park_until(Time::max());
    }));
    wait_until([&] { return is_blocking.load(); });  // Only a spare thread can come back from this.
    if (round == 2) {
      served.unpark();
      while (counters().threads > 3) must(sleep(50ms));
    }
    must(pair.first.write_all("x"));
    EXPECT_EQ(must(reader.join()), "x");
    served.unpark();
    must(blocker.join());
  }
}

bool uses_uring() { return dynamic_cast<detail::UringNetwork*>(must(detail::make_network(1)).get()) != nullptr; }

TEST(Uring, IsTheDefaultUnlessItIsForbidden) {
  unsetenv("POLDER_POLLER");
  EXPECT_EQ(uses_uring(), !platform::is_under_a_checker() && prctl(PR_GET_SECCOMP) == 0);
  for (const int refusal : {EPERM, ENOSYS}) {
    ring_refusal = refusal;
    std::vector<detail::Ring> kept;
    while (auto ring = detail::take_ring()) kept.push_back(*std::move(ring));
    unsetenv("POLDER_POLLER");
    EXPECT_FALSE(uses_uring());
    setenv("POLDER_POLLER", "Uring\r", 1);
    EXPECT_TRUE(fails_with(Runtime().run([] {}), Errc::not_supported, "containers forbid it. Use POLDER_POLLER=epoll"));
  }
  ring_refusal = 0;
  setenv("POLDER_POLLER", "select", 1);
  EXPECT_TRUE(fails_with(Runtime().run([] {}), Errc::invalid_argument, "must be epoll or uring"));
  unsetenv("POLDER_POLLER");
}

}  // namespace
}  // namespace polder::testing
