// As `scenarios.cpp`, for what only a Linux process meets.
#include <string>  // Before Polder's headers, so that `std::stoi` has the C library's own `errno`.

#include <fcntl.h>
#include <malloc.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <functional>
#include <map>
#include <polder/polder.hpp>
#include <vector>

namespace {

using namespace polder;
using namespace std::chrono_literals;

constexpr int crowd = 100'000;
volatile bool keep_going = true;  // Hides from the compiler that a recursion is endless.

[[gnu::noinline]] int recurse() {
  std::array<volatile char, 500> frame;
  frame.front() = 1;
  return keep_going ? recurse() + frame.front() : 0;
}

long megabytes_mapped() {
  long pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  return pages * sysconf(_SC_PAGESIZE) >> 20;
}

// Parks the crowd, with each fiber on a gate of its own. The one in the middle then overflows, if `overflows`.
Result<> park_a_crowd(bool overflows) {
  Semaphore arrived;
  std::vector<Semaphore> gates(crowd);
  Group group;
  for (std::size_t index = 0; index < gates.size(); ++index) {
    const bool is_culprit = overflows && index == gates.size() / 2;
    const auto wait = [&arrived, &gate = gates[index], is_culprit] {
      arrived.release();
      return gate.acquire() && is_culprit ? recurse() : 0;
    };
    POLDER_TRY(group.spawn(wait, {.name = is_culprit ? "culprit" : ""}));
    if (index % 100 == 0) POLDER_TRY(yield());
  }
  for (int index = 0; index < crowd; ++index) POLDER_TRY(arrived.acquire());
  std::printf("%d fibers parked\n", crowd);
  std::fflush(stdout);
  // Scattered, so that the stacks which come free first are no neighbours.
  for (std::size_t step = 0; step < gates.size(); ++step)
    gates[(gates.size() / 2 + step * 7919) % gates.size()].release();
  return group.join();
}

Result<> burst() {
  mallopt(M_ARENA_MAX, 1);  // Or `malloc` keeps 64 MB for each thread, and a busy machine has many spare workers.
  const long before = megabytes_mapped();
  POLDER_TRY(park_a_crowd(false));
  while (megabytes_mapped() > before + 400) POLDER_TRY(sleep(50ms));
  std::printf("the address space is back\n");
  return {};
}

Result<> change_stack_size_at_the_limit() {
  for (const std::size_t size : {std::size_t{1} << 20U, std::size_t{16} << 20U}) {
    Group group;
    int count = 0;
    while (group.spawn([] { return sleep(1h); }, {.stack_size = size})) ++count;
    if (count < 4) return fail(Errc::out_of_memory, "the stacks of the last size are in the way");
    const std::vector<char> still_possible(std::size_t{8} << 20U);
  }
  return {};
}

Result<> start_late_at_the_limit() {
  constexpr FiberOptions large{.stack_size = std::size_t{16} << 20U};
  Group hogs;
  while (hogs.spawn([] { return sleep(1h); }, large)) {
  }
  // One that nobody waits for any more must end without a stack.
  POLDER_TRY(Group().spawn_when(Trigger(0s), [] { std::puts("it ran with no stack"); }, large));
  Group late;
  POLDER_TRY(late.spawn_when(Trigger(0s), [] { std::puts("it has started"); }, large));
  if (!late.wait(120ms)) std::puts("it waits");
  hogs.cancel();
  return late.join();
}

Result<> pass_the_soft_limit() {
  POLDER_TRY_ASSIGN(TcpListener listener, listen("127.0.0.1:0"));
  std::vector<TcpStream> ends;
  while (ends.size() < 3000) {
    POLDER_TRY_ASSIGN(ends.emplace_back(), dial(listener.address()));
    POLDER_TRY_ASSIGN(ends.emplace_back(), listener.accept());
  }
  POLDER_TRY(ends.back().write_all("x"));
  std::array<std::byte, 1> byte{};
  POLDER_TRY(ends[ends.size() - 2].read_exactly(byte));
  std::printf("a library gets a descriptor that select %s take\n", dup(0) < FD_SETSIZE ? "can" : "cannot");
  std::fflush(stdout);
  return std::system("echo a child gets $(ulimit -n)") == 0 ? Result<>() : fail(Errc::other);  // NOLINT
}

Result<> print_with_closed_streams() {
  POLDER_TRY_ASSIGN(TcpListener listener, listen("127.0.0.1:0"));
  for (int number = 0; number < 3; ++number) close(number);
  POLDER_TRY_ASSIGN(TcpStream client, dial(listener.address()));
  POLDER_TRY_ASSIGN(TcpStream server, listener.accept());
  for (int number = 0; number < 3; ++number) {
    if (write(number, "x", 1) != 1) return fail(Errc::other);
  }
  POLDER_TRY_ASSIGN(const bool has_input, server.wait_readable(10ms));
  return has_input ? fail(Errc::other) : Result<>();
}

Result<> use_errno_across_waits() {
  Group group;
  for (int index = 0; index < 20; ++index) {
    POLDER_TRY(group.spawn([]() -> Result<> {
      const std::string huge(30, '9');
      for (int round = 0; round < 500; ++round) {
        errno = 0;
        if (close(-1) == 0 || errno != EBADF) return fail(Errc::other, "errno is wrong");
        if (catching([&] { return std::stol(huge); })) return fail(Errc::other, "stol missed an overflow");
        POLDER_TRY(sleep(20us));
      }
      return {};
    }));
  }
  return group.join();
}

// Gives the child's status, as a shell would.
Result<int> wait_for_child(pid_t child) {
  return blocking([child] {
    int status = 0;
    waitpid(child, &status, 0);
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
  });
}

Result<> fork_children() {
  const std::string path = "@polder-fork-" + std::to_string(getpid());
  POLDER_TRY_ASSIGN(UnixListener listener, listen_unix(path));
  POLDER_TRY_ASSIGN(SignalWatch signals, watch_signals({Signal::terminate}));
  POLDER_TRY_ASSIGN(auto acceptor, spawn([&] { return listener.accept(); }));
  Mutex contended;
  std::unique_lock held(contended);
  POLDER_TRY_ASSIGN(auto contender, spawn([&] { return contended.acquire().has_value(); }));
  POLDER_TRY(sleep(1ms));

  const pid_t signalled = fork();
  if (signalled == 0) _exit(raise(SIGTERM));
  POLDER_TRY_ASSIGN(int status, wait_for_child(signalled));
  std::printf("a signal ends a child with %d\n", status);
  if (with_timeout(10ms, [&] { return signals.wait(); })) return fail(Errc::other, "the parent got it");

  std::fflush(stdout);
  const pid_t child = fork();
  if (child == 0) {
    listener.close();
    if (yield()) _exit(9);
    // It may have a run of its own, and leaves by destroying its copies of all the above.
    return Runtime().run([] { return sleep(1ms); });
  }
  POLDER_TRY_ASSIGN(status, wait_for_child(child));
  std::printf("a child that returns ends with %d\n", status);
  POLDER_TRY(dial_unix(path));
  POLDER_TRY(acceptor.join());
  std::printf("the parent still accepts\n");
  return {};
}

Runtime static_runtime;  // NOLINT(bugprone-throwing-static-initialization)
Group static_group;
Mutex static_mutex;

Result<> exit_while_another_waits() {
  static_mutex.lock();
  Semaphore is_locking;
  const auto waiter = spawn([&] {
    is_locking.release();
    static_mutex.lock();
  });
  POLDER_TRY(is_locking.acquire());
  std::exit(42);
}

// Gives each client the ids of a child and of its child.
Result<> serve_activated() {
  POLDER_TRY_ASSIGN(const std::vector<std::intptr_t> sockets, take_activated_sockets());
  POLDER_TRY_ASSIGN(TcpListener listener, adopt_tcp_listener(sockets.at(0)));
  return serve(listener, [](TcpStream client) -> Result<> {
    POLDER_TRY_ASSIGN(Process shell, start_process({"sh", "-c", "sleep 600 & echo $$ $!; wait"}));
    POLDER_TRY(copy(shell.output, client));
    return {};
  });
}

// The static group owns the fiber that waits for the one that exits.
int exit_from_a_fiber() {
  if (!static_runtime.start()) return 1;
  if (!static_group.spawn_on(static_runtime, [] { return spawn([] { std::exit(42); })->join(); })) return 1;
  for (;;) pause();
}

int crash_under_a_handler() {
  std::signal(SIGSEGV, [](int) { _exit(write(STDERR_FILENO, "the usual handler\n", 18) > 0 ? 42 : 1); });
  return run([] { return spawn([] { raise(SIGSEGV); }, {.name = "culprit"})->join(); });
}

template <class Body>
std::function<int()> in_a_run(Body body) {
  return [body] { return run(body, {.processors = 2}); };
}

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string, std::function<int()>> scenarios{
      {"burst", in_a_run(burst)},
      {"overflow-in-a-crowd", in_a_run([] { return park_a_crowd(true); })},
      {"start-late", in_a_run(start_late_at_the_limit)},
      {"change-stack-size", in_a_run(change_stack_size_at_the_limit)},
      {"pass-the-soft-limit", in_a_run(pass_the_soft_limit)},
      {"closed-streams", in_a_run(print_with_closed_streams)},
      {"errno", in_a_run(use_errno_across_waits)},
      {"fork", in_a_run(fork_children)},
      {"abort", in_a_run([] { return spawn([] { std::abort(); }, {.name = "culprit"})->join(); })},
      {"exit", exit_from_a_fiber},
      {"exit-under-a-mutex", [] { return run(exit_while_another_waits, {.processors = 1}); }},
      {"activated", in_a_run(serve_activated)},
      {"crash-under-a-handler", crash_under_a_handler},
  };
  if (argc == 2 && scenarios.contains(argv[1])) return scenarios.at(argv[1])();
  std::printf("usage: process_scenarios NAME, where NAME is one of:\n");
  for (const auto& scenario : scenarios) std::printf("  %s\n", scenario.first.c_str());
  return 2;
}
