// How the scheduler's use of shared memory grows with its processors. docs/performance.md has the table that it prints.
#include <gtest/gtest.h>

#include <bitset>
#include <polder/polder.hpp>
#include <polder/testing/gtest.hpp>
#include <unordered_map>

#include "runtime/scheduler/worker.hpp"
#include "tests/interleavings/kernel.hpp"
#include "tests/interleavings/traffic.hpp"

namespace polder::interleavings {

namespace {

using namespace std::chrono_literals;
using detail::Lane;
using testing::must;

std::unordered_map<std::uintptr_t, std::bitset<most_threads>> holders_of_lines;

constexpr int rounds = 20;

struct Cost {
  double locks = 0;
  double line_transfers = 0;
};

/// `prepare` gives one round of the work, which makes `operations`. A first round warms the caches.
using Round = std::function<void()>;
Cost cost_of(unsigned processors, unsigned operations, const std::function<Round(Kernel&, Group&)>& prepare) {
  Traffic counted;
  holders_of_lines.clear();
  run_once([&] {
    must(run_on_a_kernel(processors, Monitor::off, [&](Kernel& kernel) {
      Group fibers;
      const Round round = prepare(kernel, fibers);
      traffic = &counted;
      Semaphore finished;
      // From outside, so that no worker is held meanwhile.
      const auto driver = must(platform::Thread::start([&] {
        for (int done = -3; done < rounds; ++done) {
          if (done == 0) counted = {};
          round();
        }
        traffic = nullptr;
        finished.release();
      }));
      must(finished.acquire());
      driver.join();
    }));
  });
  const double total = rounds * operations;
  return {static_cast<double>(counted.locks) / total, static_cast<double>(counted.line_transfers) / total};
}

// The clock moves only once every thread is blocked.
void let_all_settle() {
  block_until([] { return false; }, platform::now() + 10ms);
}

/// Each processor has so many connections. A round brings a request to each, and all workers run at once.
Cost cost_of_requests(unsigned processors, unsigned connections_each, const std::function<void()>& handle) {
  return cost_of(processors, processors * connections_each, [&](Kernel& kernel, Group& fibers) -> Round {
    std::vector<std::uint64_t> tokens;
    while (tokens.size() < std::size_t{processors} * connections_each) {
      detail::PollDesc& desc = kernel.new_desc();
      tokens.push_back(desc.token());
      must(fibers.spawn([&desc, &handle] {
        for (bool is_open = true; is_open && desc.take_turn(Lane::read);) {
          desc.set_deadline(Lane::read, 30s);
          is_open = static_cast<bool>(desc.wait(Lane::read));
          desc.end_turn(Lane::read);
          if (is_open) handle();
        }
      }));
    }
    return [&kernel, tokens, processors] {
      for (std::size_t index = 0; index < tokens.size(); ++index) kernel.poller(index % processors).post(tokens[index]);
      let_all_settle();
    };
  });
}

void expect_flat(const char* name, const std::function<Cost(unsigned)>& measure) {
  std::printf("%-16s", name);
  const Cost few = measure(2);
  for (const unsigned processors : {2U, 8U, 64U}) {
    const Cost cost = measure(processors);
    std::printf("  %2u: %4.1f locks, %4.1f lines", processors, cost.locks, cost.line_transfers);
    EXPECT_LE(cost.locks, few.locks + 1);
    EXPECT_LE(cost.line_transfers, few.line_transfers + 2);
  }
  std::printf("\n");
}

TEST(Counts, OfARequestStayFlat) {
  expect_flat("request", [](unsigned processors) { return cost_of_requests(processors, 16, [] {}); });
}

TEST(Counts, OfASpawnStayFlat) {
  const auto spawn_and_join = [] {
    Group group;
    for (int index = 0; index < 100; ++index) must(group.spawn([] {}));
    must(group.join());
  };
  expect_flat("spawn", [&](unsigned processors) {
    const Cost cost = cost_of_requests(processors, 1, spawn_and_join);
    return Cost{cost.locks / 100, cost.line_transfers / 100};
  });
}

TEST(Counts, OfAnIdleWorkersSleepStayFlat) {
  expect_flat("sleep", [](unsigned processors) {
    return cost_of(processors, processors, [processors](Kernel& kernel, Group& /*fibers*/) -> Round {
      return [&kernel, processors] {
        for (unsigned index = 0; index < processors; ++index) kernel.poller(index).wake();
        let_all_settle();
      };
    });
  });
}

}  // namespace

void note_access(const volatile void* address, bool writes_it) {
  if (!traffic) return;
  Traffic* const counted = std::exchange(traffic, nullptr);  // The map's code may be the instrumented copy.
  auto& holders = holders_of_lines[reinterpret_cast<std::uintptr_t>(address) / 64];
  const std::size_t self = this_thread();
  if (writes_it ? holders.count() > (holders[self] ? 1U : 0U) : holders.any() && !holders[self])
    ++counted->line_transfers;
  if (writes_it) holders.reset();
  holders[self] = true;
  traffic = counted;
}

}  // namespace polder::interleavings
