// The cost of the scheduler's primitives, in nanoseconds for each operation.
#include <cstdio>
#include <polder/polder.hpp>

#include "command_line.hpp"

namespace {

polder::Result<> yields(int count) {
  polder::Group group;
  for (int fiber = 0; fiber < 2; ++fiber) {
    POLDER_TRY(group.spawn([count]() -> polder::Result<> {
      for (int done = 0; done < count / 2; ++done) POLDER_TRY(polder::yield());
      return {};
    }));
  }
  return group.join();
}

polder::Result<> spawns(int count) {
  constexpr int batch = 1000;
  polder::Group group;
  for (int done = 0; done < count; done += batch) {
    for (int fiber = 0; fiber < batch; ++fiber) POLDER_TRY(group.spawn([] {}));
    POLDER_TRY(group.join());
  }
  return {};
}

polder::Result<> round_trips(int count) {
  polder::Channel<int> ping;
  polder::Channel<int> pong;
  polder::Group group;
  POLDER_TRY(group.spawn([&]() -> polder::Result<> {
    while (const auto value = ping.receive()) POLDER_TRY(pong.send(*value));
    return {};
  }));
  for (int value = 0; value < count; ++value) {
    POLDER_TRY(ping.send(value));
    POLDER_TRY(pong.receive());
  }
  ping.close();
  return group.join();
}

polder::Result<> measure(const char* name, int count, polder::Result<> (*work)(int)) {
  const polder::Time start = polder::Clock::now();
  POLDER_TRY(work(count));
  std::printf("%s=%.0f ", name, static_cast<double>((polder::Clock::now() - start).count()) / count);
  return {};
}

}  // namespace

int main(int argc, char** argv) {
  example::parse_command_line(argc, argv, "micro: times yielding, spawning and channels", {});
  return polder::run([]() -> polder::Result<> {
    POLDER_TRY(measure("yield", 4'000'000, yields));
    POLDER_TRY(measure("spawn_join", 1'000'000, spawns));
    POLDER_TRY(measure("channel_round_trip", 1'000'000, round_trips));
    std::printf("\n");
    return {};
  });
}
