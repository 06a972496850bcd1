// Child processes. One that has ended is not reaped until its handle goes, so its id, and its group's, stay its own.
#include <fcntl.h>
#include <sys/wait.h>

#ifdef __linux__
#include <sys/syscall.h>
#else
#include <sys/event.h>
#endif

#include <csignal>
#include <filesystem>
#include <fstream>
#include <polder/blocking.hpp>
#include <polder/catching.hpp>
#include <polder/select.hpp>

#include "backends/posix/pipe_end.hpp"
#include "backends/posix/spawn.hpp"

namespace polder::detail {

namespace {

/// A descriptor that becomes readable when the child ends.
Result<Descriptor> open_exit_event(pid_t child) {
#ifdef __linux__
  constexpr long pidfd_open_call = 434;  // The same on every architecture. It is new in Linux 5.3.
  return Descriptor::open([&] { return static_cast<int>(syscall(pidfd_open_call, child, 0)); });
#else
  POLDER_TRY_ASSIGN(Descriptor queue, Descriptor::open(kqueue));
  const struct kevent change{
      .ident = static_cast<std::uintptr_t>(child), .filter = EVFILT_PROC, .flags = EV_ADD, .fflags = NOTE_EXIT};
  if (kevent(queue.get(), &change, 1, nullptr, 0, nullptr) == 0) return queue;
  return fail(Error(last_errno()));  // macOS does not find one that is exiting.
#endif
}

/// What stands in for a group. Only Linux tells, and an orphan no longer counts.
std::vector<pid_t> descendants_of(pid_t ancestor) {
  std::vector<pid_t> found{ancestor};
  static_cast<void>(catching([&] {
    for (std::size_t index = 0; index < found.size(); ++index) {
      std::error_code has_gone;
      for (const auto& task :
           std::filesystem::directory_iterator("/proc/" + std::to_string(found[index]) + "/task", has_gone)) {
        std::ifstream children(task.path() / "children");
        for (pid_t child = 0; children >> child;) found.push_back(child);
      }
    }
  }));
  found.erase(found.begin());
  return found;
}

/// A child, from its start until it is reaped.
class ChildProcess {
 public:
  ChildProcess() = default;
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess() { end(); }

  Result<> begin(SpawnRequest request) {
#ifdef __linux__
    POLDER_TRY_ASSIGN(lifeline_, open_pipe_ends());
    request.lifeline = {lifeline_.first.get(), lifeline_.second.get()};
#endif
    POLDER_TRY_ASSIGN(id_, spawn_child(request));
    leads_group_ = request.makes_group;
    return {};
  }

  [[nodiscard]] pid_t id() const { return id_; }

  /// Gives whether the child itself could be signalled, which one that has become another user cannot.
  [[nodiscard]] bool send(int signal) const {
    if (leads_group_) {
      ::kill(-id_, signal);
      if (getpgid(id_) == id_) return ::kill(id_, 0) == 0;  // Or it has left its group.
    }
    const std::vector<pid_t> others = leads_group_ ? std::vector<pid_t>() : descendants_of(id_);
    const bool is_sent = ::kill(id_, signal) == 0;
    for (const pid_t each : others) ::kill(each, signal);
    return is_sent;
  }

  [[nodiscard]] Result<ExitStatus> status(int flags = WNOHANG) const {
    siginfo_t ending{};
    if (!system_call([&] { return waitid(P_PID, static_cast<id_t>(id_), &ending, WEXITED | WNOWAIT | flags); }))
      return fail(Errc::not_found, "something else has waited for it, or SIGCHLD is ignored");
    // macOS also reports a child that has only stopped. It and FreeBSD give more of the code than `wait` does.
    if (ending.si_pid == 0 || ending.si_code == CLD_STOPPED) return fail(Errc::would_block);
    if (ending.si_code == CLD_EXITED) return ExitStatus{.code = ending.si_status & 0xFF};
    return ExitStatus{.code = 128 + ending.si_status, .signal = ending.si_status};
  }

  /// False if its id may be another's by now.
  [[nodiscard]] bool is_ours() const {
    const Result<ExitStatus> ended = status();
    return ended || ended.error() == Errc::would_block;
  }

  void end() {
    if (id_ != 0 && is_ours()) {
      const auto reap = [id = id_] { static_cast<void>(system_call([&] { return waitpid(id, nullptr, 0); })); };
      if (send(SIGKILL) || status()) {
        reap();
      } else if (Result<platform::Thread> reaper = platform::Thread::start(reap)) {
        reaper->detach();
      }
    }
    id_ = 0;
    lifeline_ = std::pair<Descriptor, Descriptor>();
  }

 private:
  pid_t id_ = 0;  // Zero while there is none.
  bool leads_group_ = false;
  std::pair<Descriptor, Descriptor> lifeline_;
};

class ChildHandle final : public PosixHandle<ProcessHandle> {
 public:
  ChildHandle(PosixNetwork& network, Descriptor exit_event, bool has_event, std::unique_ptr<ChildProcess> child)
      : PosixHandle(network, std::move(exit_event)), has_event_(has_event), child_(std::move(child)) {}

  Result<ExitStatus> wait_for_exit() override {
    if (!has_event_) return look_until_exit();
    return desc().retry(Lane::read, [this] {
      // kqueue's only event may come a moment before the child can be waited for.
      return child_->status(check_ready(number(), Interest::readable) ? 0 : WNOHANG);
    });
  }

  bool stop(bool forcibly) override { return child_->is_ours() && child_->send(forcibly ? SIGKILL : SIGTERM); }

  void release() override {
    child_->end();
    PosixHandle::release();
  }

 private:
  // Where there is no event, as on an old kernel or in a sandbox.
  [[nodiscard]] Result<ExitStatus> look_until_exit() const {
    for (std::chrono::milliseconds pause(1);; pause = std::min(2 * pause, std::chrono::milliseconds(32))) {
      Result<ExitStatus> ended = child_->status();
      if (ended || ended.error() != Errc::would_block) return ended;
      POLDER_TRY(select(on_deadline(pause, [] {})));
    }
  }

  const bool has_event_;
  std::unique_ptr<ChildProcess> child_;
};

// In a group of its own, a child would be stopped for reading the terminal, and would miss a Ctrl-C.
bool has_terminal() {
  return Descriptor::open([] { return ::open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC); }).has_value();
}

// While `SIGCHLD` is ignored, as a process may have inherited, the kernel throws exit statuses away.
void keep_exit_statuses() {
  struct sigaction action{};
  sigaction(SIGCHLD, nullptr, &action);
  if (action.sa_handler != SIG_IGN && !(action.sa_flags & SA_NOCLDWAIT)) return;
  if (action.sa_handler == SIG_IGN) action.sa_handler = SIG_DFL;
  action.sa_flags &= ~SA_NOCLDWAIT;
  sigaction(SIGCHLD, &action, nullptr);
}

}  // namespace

Result<Child> PosixNetwork::start_process(const std::vector<std::string>& command, const ProcessOptions& options) {
  POLDER_TRY(process_starts_.acquire());
  const std::unique_ptr<Semaphore, void (*)(Semaphore*)> turn(&process_starts_,
                                                              [](Semaphore* held) { held->release(); });
  SpawnRequest request{command, options.environment, options.directory};
  request.merges_errors = options.merges_errors;
  Child child;
  std::array<Descriptor, 3> childs_ends;
  const std::array wirings{options.input, options.output, options.merges_errors ? Wiring::inherit : options.errors};
  for (std::size_t index = 0; index < wirings.size(); ++index) {
    if (wirings[index] == Wiring::nothing) request.streams[index] = SpawnRequest::nothing;
    if (wirings[index] != Wiring::pipe) continue;
    POLDER_TRY_ASSIGN(auto ends, open_pipe_ends());
    auto& [ours, theirs] = ends;
    const bool is_input = index == STDIN_FILENO;
    if (is_input) std::swap(ours, theirs);
    POLDER_TRY_ASSIGN(child.pipes[index],
                      open_watched<PipeEnd>(*this, std::move(ours), is_input ? Lane::write : Lane::read));
    POLDER_TRY(make_ordinary(theirs.get()));
    childs_ends[index] = std::move(theirs);
    request.streams[index] = childs_ends[index].get();
  }

  auto process = std::make_unique<ChildProcess>();
  POLDER_TRY(blocking([&] {
    request.makes_group = options.input != Wiring::inherit && !has_terminal();
    keep_exit_statuses();
    return process->begin(request);
  }));
  childs_ends = {};
  child.id = process->id();
  Result<Descriptor> exit_event = open_exit_event(process->id());
  const bool has_event = exit_event.has_value();
  if (!has_event) {
    POLDER_TRY_ASSIGN(auto any, open_pipe_ends());  // A handle needs a descriptor.
    exit_event = std::move(any.first);
  }
  POLDER_TRY_ASSIGN(Descriptor event, std::move(exit_event));
  POLDER_TRY_ASSIGN(child.process, open_watched<ChildHandle>(*this, std::move(event), has_event, std::move(process)));
  return child;
}

}  // namespace polder::detail
