// Measurements from inside one process. Each prints `name=value` pairs, as `peers/go` does for the same work.
#include <arpa/inet.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdio>
#include <ctime>
#include <map>
#include <mutex>
#include <polder/polder.hpp>
#include <polder/posix.hpp>
#include <string>
#include <thread>
#include <vector>

namespace {

using namespace polder;
using namespace std::chrono_literals;

double nanoseconds_since(Time start) { return static_cast<double>((Clock::now() - start).count()); }

Result<> in_fibers(int count, const std::function<Result<>(int)>& body) {
  Group group;
  for (int index = 0; index < count; ++index) POLDER_TRY(group.spawn([&body, index] { return body(index); }));
  return group.join();
}

Result<> timers() {
  const std::clock_t before = std::clock();
  POLDER_TRY(in_fibers(10'000, [](int index) -> Result<> {
    for (int round = 0; round < 20; ++round) POLDER_TRY(sleep(10ms + (index * 7 + round) % 1000 * 10us));
    return {};
  }));
  std::printf("cpu_ns=%.0f ", static_cast<double>(std::clock() - before) * 1e9 / CLOCKS_PER_SEC / 200'000);

  std::vector<double> overshoots;
  for (int round = 0; round < 201; ++round) {
    const Time start = Clock::now();
    POLDER_TRY(sleep(100us));
    overshoots.push_back(nanoseconds_since(start + 100us) / 1000);
  }
  std::ranges::sort(overshoots);
  std::printf("overshoot_us=%.0f\n", overshoots[100]);
  return {};
}

template <class Work>
Result<> report_time(const char* name, double operations, Work work) {
  const Time start = Clock::now();
  POLDER_TRY(work());
  std::printf("%s=%.1f ", name, nanoseconds_since(start) / operations);
  return {};
}

Result<> spawn_in_rounds() {
  for (int round = 0; round < 1000; ++round) POLDER_TRY(in_fibers(1000, [](int) { return Result<>(); }));
  return {};
}

Result<> branch(int depth) {
  return depth == 0 ? Result<>() : in_fibers(10, [depth](int) { return branch(depth - 1); });
}

Result<> contend() {
  Mutex mutex;
  int total = 0;
  POLDER_TRY(in_fibers(100, [&](int) {
    for (int round = 0; round < 20'000; ++round) {
      const std::lock_guard held(mutex);
      ++total;
    }
    return Result<>();
  }));
  return total == 2'000'000 ? Result<>() : fail(Errc::io_error, "the mutex let two in");
}

Result<> share_a_channel() {
  Channel<int> channel(128);
  return in_fibers(16, [&](int index) -> Result<> {
    for (int round = 0; index < 8 && round < 250'000; ++round) POLDER_TRY(channel.send(round));
    for (int round = 0; index >= 8 && round < 250'000; ++round) POLDER_TRY(channel.receive());
    return {};
  });
}

Result<> scheduler() {
  POLDER_TRY(report_time("spawn", 1e6, spawn_in_rounds));
  POLDER_TRY(report_time("tree", 111'110, [] { return branch(5); }));
  POLDER_TRY(report_time("mutex", 2e6, contend));
  POLDER_TRY(report_time("queue", 2e6, share_a_channel));
  const std::clock_t before = std::clock();
  POLDER_TRY(in_fibers(20'000, [](int index) -> Result<> {
    for (int round = 0; round < 20; ++round) POLDER_TRY(sleep(10ms + (index * 7919 + round * 104'729) % 90'000 * 1us));
    return {};
  }));
  std::printf("sleepers=%.0f\n", static_cast<double>(std::clock() - before) * 1e9 / CLOCKS_PER_SEC / 400'000);
  return {};
}

Result<> compute() {
  std::atomic<std::uint64_t> total = 0;
  const Time start = Clock::now();
  POLDER_TRY(in_fibers(64, [&](int index) -> Result<> {
    auto value = static_cast<std::uint64_t>(index) + 1;
    for (int slice = 0; slice < 100; ++slice) {
      for (int step = 0; step < 30'000; ++step) value = (value ^ value >> 7U) * 0x9e3779b97f4a7c15;
      POLDER_TRY(yield());
    }
    total += value;
    return {};
  }));
  std::printf("ms=%.1f checksum=%u\n", nanoseconds_since(start) / 1e6, static_cast<unsigned>(total));
  return {};
}

template <class Call>
Result<> quick_call(Call call) {
  constexpr int count = 1'000'000;
  const Time start = Clock::now();
  for (int round = 0; round < count; ++round) POLDER_TRY(call([round] { return round; }));
  std::printf("ns=%.0f\n", nanoseconds_since(start) / count);
  return {};
}

Result<> shared_calls() {
  constexpr int count = 20'000;
  std::atomic<int> waiting = 0;
  Group calls;
  for (int index = 0; index < count; ++index)
    POLDER_TRY(calls.spawn([&] { return cooperative(shared_thread, [&] { return ++waiting, ::sleep(3600); }); }));
  while (waiting < count) POLDER_TRY(sleep(10ms));
  std::printf("threads=%d\n", static_cast<int>(counters().threads));
  return {};
}

Result<> echo(TcpStream peer) {
  POLDER_TRY(copy(peer, peer));
  return {};
}

double microseconds_of(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return static_cast<double>(time.tv_sec) * 1e6 + static_cast<double>(time.tv_nsec) / 1e3;
}

// Asks on `at_once` of its connections, and then rests, until it is told to stop.
void ask_in_bursts(std::uint16_t port, std::size_t at_once, const std::atomic<bool>& is_over) {
  const sockaddr_in address{.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
  std::array<int, 8> links{};
  for (int& link : links) {
    link = socket(AF_INET, SOCK_STREAM, 0);
    if (link < 0 || connect(link, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) std::abort();
  }
  const auto others_cpu = [] {
    return microseconds_of(CLOCK_PROCESS_CPUTIME_ID) - microseconds_of(CLOCK_THREAD_CPUTIME_ID);
  };
  const double cpu_before = others_cpu();
  std::vector<double> times;
  for (char sent = 0, answer = 0; !is_over;
       ++sent, std::this_thread::sleep_for(500us + times.size() * 37 % 500 * 1us)) {
    const std::span asked = std::span(links).subspan(times.size() * at_once % links.size(), at_once);
    const Time start = Clock::now();
    for (const int link : asked) {
      if (write(link, &sent, 1) != 1) std::abort();
    }
    for (const int link : asked) {
      if (read(link, &answer, 1) != 1 || answer != sent) std::abort();
    }
    times.push_back(nanoseconds_since(start));
  }
  std::ranges::sort(times);
  std::printf("slowest_ms=%.1f p90_us=%.0f cpu_us=%.1f\n", times.back() / 1e6, times[times.size() * 9 / 10] / 1e3,
              (others_cpu() - cpu_before) / static_cast<double>(times.size()));
  for (const int link : links) close(link);
}

// The answers that a client on a thread of its own gets, while `disturb` runs in a fiber.
Result<> answers_beside(const std::function<Result<>()>& disturb, std::size_t at_once = 1) {
  POLDER_TRY_ASSIGN(auto listener, listen("127.0.0.1:0"));
  POLDER_TRY_ASSIGN(const auto server, spawn([&] { return serve(listener, echo); }));
  std::atomic<bool> is_over = false;
  std::thread client([&] { ask_in_bursts(listener.address().port(), at_once, is_over); });
  Result<> outcome = sleep(50ms);
  if (outcome) outcome = disturb();
  is_over = true;
  POLDER_TRY(blocking([&] { client.join(); }));
  return outcome;
}

Result<> long_turns(Duration rest) {
  for (const Deadline end = 1s; !end.has_passed();) {
    for (const Deadline turn = 2ms; !turn.has_passed();) {
    }
    POLDER_TRY(rest == Duration() ? yield() : sleep(rest));
  }
  return {};
}

Result<> spin() {
  for (const Deadline end = 1s; !end.has_passed();) {
  }
  return {};
}

Result<> hundred_blocking_calls() {
  return in_fibers(100, [](int) { return blocking([] { ::sleep(1); }); });
}

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string, std::function<Result<>()>> measures{
      {"timers", timers},
      {"scheduler", scheduler},
      {"compute", compute},
      {"quick-blocking-call", [] { return quick_call([](auto call) { return blocking(call); }); }},
      {"quick-cooperative-call", [] { return quick_call([](auto call) { return cooperative(call); }); }},
      {"shared-calls", shared_calls},
      {"beside-sleep", [] { return answers_beside([] { return ::sleep(5), Result<>(); }); }},
      {"beside-turns", [] { return answers_beside([] { return long_turns(0ms); }); }},
      {"beside-turns-and-rests", [] { return answers_beside([] { return long_turns(2ms); }); }},
      {"bursts", [] { return answers_beside([] { return sleep(1s); }, 8); }},
      {"beside-spin", [] { return answers_beside(spin); }},
      {"beside-blocking", [] { return answers_beside(hundred_blocking_calls); }},
  };
  if (argc == 2 && measures.contains(argv[1])) return run(measures.at(argv[1]));
  std::printf("usage: primitives NAME, where NAME is one of:\n");
  for (const auto& measure : measures) std::printf("  %s\n", measure.first.c_str());
  return 2;
}
