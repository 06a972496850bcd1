// Situations that end the process, or that need something from outside it. The system tests run one at a
// time, by name, and judge what it prints and how it ends.
#include <array>
#include <atomic>
#include <cstdio>
#include <functional>
#include <map>
#include <polder/polder.hpp>
#include <string>
#include <vector>

namespace {

using namespace polder;
using namespace std::chrono_literals;

std::vector<std::string> arguments;
volatile bool keep_going = true;  // Hides from the compiler that a recursion is endless.

template <std::size_t frame_size>
[[gnu::noinline]] int recurse() {
  std::array<volatile char, frame_size> frame;
  frame.front() = 1;
  return keep_going ? recurse<frame_size>() + frame.front() : 0;
}

// On wasm this uses no C stack, so only what Asyncify saves can overflow.
[[gnu::noinline]] unsigned park_at_depth(unsigned depth) {
  if (depth == 0) return is_cancelled() || !yield() ? 1 : 0;
  const unsigned below = park_at_depth(depth - 1);
  return keep_going ? below * 31 + depth : 0;
}

// Runs `body` beside a neighbour, so that an overflow has something to damage and a switch to make.
template <class Body>
Result<> in_named_fiber(Body body, std::size_t stack_size = 0) {
  POLDER_TRY_ASSIGN(const auto neighbour, spawn([] { return sleep(1h); }, {.stack_size = stack_size}));
  POLDER_TRY_ASSIGN(auto task, spawn(body, {.name = "culprit", .stack_size = stack_size}));
  POLDER_TRY_ASSIGN(const auto other, spawn([] { return sleep(1h); }, {.stack_size = stack_size}));
  POLDER_TRY(task.join());
  return {};
}

Result<> exhaust_stacks() {
  Group group;
  for (int count = 0; count < 1000; ++count) {
    POLDER_TRY(group.spawn([] { return sleep(1h); }, {.name = "greedy", .stack_size = std::size_t{1} << 28U}));
  }
  return {};
}

Result<> park_many() {
  const int count = std::stoi(arguments.at(1));
  Semaphore arrived;
  Semaphore gate;
  Group group;
  for (int index = 0; index < count; ++index) {
    const auto wait = [&] {
      arrived.release();
      return gate.acquire();
    };
    POLDER_TRY(group.spawn(wait, {.stack_size = std::size_t{32} * 1024}));
  }
  for (int index = 0; index < count; ++index) POLDER_TRY(arrived.acquire());
  gate.release(static_cast<std::size_t>(count));
  POLDER_TRY(group.join());
  std::printf("%d fibers ran\n", count);
  return {};
}

Result<> deadlock() {
  Channel<int> silent;
  // This leaves a stopped timer in the heap, which must not pass for a way to wake.
  POLDER_TRY(with_timeout(1h, [] { return spawn([] {})->join(); }));
  POLDER_TRY_ASSIGN(auto task, spawn([&] { return silent.receive(); }, {.name = "culprit"}));
  POLDER_TRY(task.join());
  return {};
}

Result<> sleep_exactly() {
  for (int round = 0; round < 5; ++round) {
    const Time start = Clock::now();
    POLDER_TRY(sleep(10ms));
    if (Clock::now() - start < 10ms) return fail(Errc::io_error, "a timer fired early");
  }
  std::printf("never early\n");
  return {};
}

// Says when it waits, which shows that the read parks only its fiber, and then echoes its input.
Result<> copy_input() {
  POLDER_TRY_ASSIGN(HostStream input, open_standard_input());
  POLDER_TRY_ASSIGN(auto copier, spawn([&]() -> Result<> {
                      BufferedReader reader(input);
                      for (;;) {
                        POLDER_TRY_ASSIGN(const auto line, reader.read_line());
                        if (!line) return {};
                        std::printf("got %s\n", std::string(*line).c_str());
                        std::fflush(stdout);
                      }
                    }));
  POLDER_TRY(sleep(5ms));
  std::printf("waiting\n");
  std::fflush(stdout);
  return copier.join();
}

// Its only wait is a select on its input, which is no deadlock.
Result<> select_input() {
  POLDER_TRY_ASSIGN(HostStream input, open_standard_input());
  Group announcer;
  POLDER_TRY(announcer.spawn_when(Trigger(Deadline(20ms)), [] {
    std::printf("waiting\n");
    std::fflush(stdout);
  }));
  return select(on_readable(input, [](const Result<>& ready) { return ready; }));
}

// Sends a file to its first client.
Result<> send_file() {
  POLDER_TRY_ASSIGN(File file, File::open(arguments.at(1)));
  POLDER_TRY_ASSIGN(TcpListener listener, listen(arguments.at(3)));
  std::printf("listening on %s\n", listener.address().to_string().c_str());
  std::fflush(stdout);
  POLDER_TRY_ASSIGN(TcpStream client, listener.accept());
  POLDER_TRY(copy(file, client));
  POLDER_TRY(client.close_write());
  POLDER_TRY(copy(client, client));  // Until the client has had a look at this process.
  return {};
}

// Writes to each client for as long as it takes any, and then hangs up.
Result<> flood_clients() {
  POLDER_TRY_ASSIGN(TcpListener listener, listen(arguments.at(2)));
  std::printf("listening on %s\n", listener.address().to_string().c_str());
  std::fflush(stdout);
  const std::string piece(60'000, 'x');
  return serve(listener, [&](TcpStream client) {
    std::size_t total = 0;
    for (Result<> written; written;
         total += written ? piece.size() : static_cast<std::size_t>(written.error().transferred())) {
      written = with_timeout(200ms, [&] { return client.write_all(piece); });
    }
    client.close();
    std::printf("closed after %zu\n", total);
    std::fflush(stdout);
    return Result<>();
  });
}

Result<> overrun_buffer() {
  return in_named_fiber([] {
    std::array<char, 16> small{};
    char* volatile end = small.data() + small.size();
    *end = 1;
  });
}

Result<> race() {
  int unguarded = 0;
  std::atomic<int> arrived = 0;
  Group group;
  for (int index = 0; index < 2; ++index) {
    POLDER_TRY(group.spawn([&] {
      arrived.fetch_add(1, std::memory_order_relaxed);
      while (arrived.load(std::memory_order_relaxed) < 2) {
      }
      for (int round = 0; round < 100'000; ++round) *static_cast<volatile int*>(&unguarded) = round;
    }));
  }
  return group.join();
}

Result<> print_capabilities() {
  for (const CapabilityRow& row : capability_table()) {
    std::printf("| %s |", std::string(row.description).c_str());
    for (const Host host :
         {Host::posix, Host::windows, Host::wasip1, Host::wasip2, Host::wasip3, Host::wasihttp, Host::web}) {
      std::printf(" %s |", row.holds_on(host) ? "yes" : "no");
    }
    std::printf("\n");
  }
  return {};
}

template <class T>
Result<> only_error(const Result<T>& result) {
  return result ? Result<>() : fail(result.error());
}

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string, std::function<Result<>()>> scenarios{
      {"overflow", [] { return in_named_fiber(recurse<500>); }},
      {"overflow-by-a-leap", [] { return in_named_fiber(recurse<600'000>); }},
      {"overflow-while-parking", [] { return in_named_fiber([] { return park_at_depth(4000); }, 1); }},
      {"crash",
       [] {
         // NOLINTNEXTLINE
         return in_named_fiber([] { *reinterpret_cast<volatile int*>(std::intptr_t{keep_going ? 8 : 0}) = 1; });
       }},
      {"exhaust-stacks", exhaust_stacks},
      {"park-many", park_many},
      {"deadlock", deadlock},
      {"sleep-exactly", sleep_exactly},
      {"copy-input", copy_input},
      {"select-input", select_input},
      {"send-file", send_file},
      {"flood-clients", flood_clients},
      {"open", [] { return only_error(File::open(arguments.at(1))); }},
      {"resolve", [] { return only_error(resolve(arguments.at(1))); }},
      {"overrun-buffer", overrun_buffer},
      {"race", race},
      {"capabilities", print_capabilities},
  };
  arguments.assign(argv + 1, argv + argc);
  if (!arguments.empty() && scenarios.contains(arguments[0])) return run(scenarios.at(arguments[0]));
  std::printf("usage: scenarios NAME [ARGUMENT...], where NAME is one of:\n");
  for (const auto& scenario : scenarios) std::printf("  %s\n", scenario.first.c_str());
  return 2;
}
