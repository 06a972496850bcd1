// As `process_scenarios.cpp`, for children, sandboxes and calls into foreign code.
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pty.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdio>
#include <functional>
#include <map>
#include <mutex>
#include <polder/polder.hpp>
#include <polder/posix.hpp>

namespace {

using namespace polder;
using namespace std::chrono_literals;

Result<> check(bool holds, std::string_view claim) { return holds ? Result<>() : fail(Errc::other, claim); }

Result<> forbid(unsigned call) {
  std::array<sock_filter, 4> rules{
      {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
       BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)}};
  sock_fprog filter{rules.size(), rules.data()};
  return check(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
                   syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &filter) == 0,
               "seccomp is needed");
}

int run_without(unsigned call, Result<> (*body)()) {
  return run([&]() -> Result<> {
    POLDER_TRY(forbid(call));
    return body();
  });
}

Result<> in_each_of(int count, const std::function<Result<>()>& body) {
  Group group;
  for (int index = 0; index < count; ++index) POLDER_TRY(group.spawn(body));
  return group.join();
}

// Enough at once for io_uring's batches.
Result<> talk() {
  return in_each_of(100, []() -> Result<> {
    POLDER_TRY_ASSIGN(TcpListener listener, listen("127.0.0.1:0"));
    POLDER_TRY_ASSIGN(TcpStream near, dial(listener.address()));
    POLDER_TRY_ASSIGN(TcpStream far, listener.accept());
    POLDER_TRY_ASSIGN(const auto echo, spawn([&] { return copy(far, far); }));
    for (std::array<std::byte, 1> letter{}; letter[0] != std::byte{50};) {
      const std::array sent{static_cast<std::byte>(std::to_integer<int>(letter[0]) + 1)};
      POLDER_TRY(near.write_all(sent));
      POLDER_TRY(near.read_exactly(letter));
      POLDER_TRY(check(letter == sent, "a byte was lost"));
    }
    return {};
  });
}

int close_all_between_runs() {
  if (const int status = run(talk)) return status;
  closefrom(3);
  return run(talk, {.processors = 4});
}

Result<> run_a_child() {
  POLDER_TRY_ASSIGN(Process child, start_process({"sh", "-c", "sleep 0.01; exit 3"}));
  POLDER_TRY_ASSIGN(const ExitStatus status, child.wait());
  return check(status.code == 3, "the status is wrong");
}

Result<> leave_an_unkillable_child() {
  POLDER_TRY_ASSIGN(std::optional<Process> child, start_process({"cat"}, {.input = Wiring::pipe}));
  HostStream input = std::move(child->input);
  const std::string entry = "/proc/" + std::to_string(child->id());
  POLDER_TRY(forbid(SYS_kill));
  child.reset();
  input.close();
  while (access(entry.c_str(), F_OK) == 0) POLDER_TRY(sleep(1ms));
  return {};
}

Result<> ask_on_the_terminal() {
  POLDER_TRY_ASSIGN(Process child, start_process({"sh", "-c", "sleep 600 & head -n 1 </dev/tty; wait"}));
  BufferedReader reader(child.output);
  POLDER_TRY_ASSIGN(const auto answer, reader.read_line());
  POLDER_TRY(check(answer == "yes", "the answer is wrong"));
  child.kill();
  POLDER_TRY_ASSIGN(const auto more, reader.read_line());  // The grandchild has the pipe too.
  return check(!more, "there is more");
}

int under_a_terminal() {
  int terminal = -1;
  const pid_t program = forkpty(&terminal, nullptr, nullptr, nullptr);
  if (program == 0) return run(ask_on_the_terminal);
  int status = 1;
  return write(terminal, "yes\n", 4) == 4 && waitpid(program, &status, 0) == program && status == 0 ? 0 : 1;
}

// Its children have its output, so that ends only with the last of them.
Result<> start_until_killed() {
  std::atomic<int> started = 0;
  return in_each_of(100, [&]() -> Result<> {
    POLDER_TRY_ASSIGN(Process child, start_process({"sleep", "600"}, {.output = Wiring::inherit}));
    if (++started == 20) raise(SIGKILL);
    return sleep(1h);
  });
}

Result<> run_out_of_threads() {
  std::atomic<int> refused = 0;
  std::atomic<int> waiting = 0;
  constexpr int calls = 20;
  POLDER_TRY(forbid(SYS_clone3));
  POLDER_TRY(forbid(SYS_clone));
  POLDER_TRY(in_each_of(calls, [&]() -> Result<> {
    const Result<> called = cooperative([&] {
      for (++waiting; waiting + refused < calls;) usleep(1000);
    });
    refused += !called && called.error() == Errc::limit_reached ? 1 : 0;
    return {};
  }));
  return check(refused != 0, "no call was refused");
}

Result<> call_in_a_crowd() {
  Group crowd;
  for (int index = 0; index < 20'000; ++index) {
    POLDER_TRY(crowd.spawn([] { return cooperative(shared_thread, [] { ::sleep(3600); }); }));
    if (index % 100 == 0) POLDER_TRY(yield());
  }
  std::mutex mutex;
  int total = 0;
  POLDER_TRY(in_each_of(100, [&] {
    return cooperative([&] {
      const std::lock_guard guard(mutex);
      total = total + 1 + usleep(100);
    });
  }));
  return check(total == 100, "a lock has let two in");
}

int descend(int depth) {
  std::array<volatile int, 100> frame{depth};
  return depth == 1'000'000 ? 0 : descend(depth + 1) + frame[0];
}

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string, std::function<int()>> scenarios{
      {"sandbox-the-ring", [] { return run_without(SYS_io_uring_enter, talk); }},
      {"close-all-between-runs", close_all_between_runs},
      {"no-pidfd", [] { return run_without(SYS_pidfd_open, run_a_child); }},
      {"many-children", [] { return run([] { return in_each_of(3000, run_a_child); }); }},
      {"unkillable-child", [] { return run(leave_an_unkillable_child); }},
      {"under-a-terminal", under_a_terminal},
      {"killed-while-starting", [] { return run(start_until_killed); }},
      {"overflow-in-a-call", [] { return run([] { return cooperative([] { return descend(0); }); }); }},
      {"out-of-threads", [] { return run(run_out_of_threads); }},
      {"calls-in-a-crowd", [] { return run(call_in_a_crowd); }},
  };
  return argc == 2 && scenarios.contains(argv[1]) ? scenarios.at(argv[1])() : 2;
}
