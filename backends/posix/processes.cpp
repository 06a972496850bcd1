// Child processes. One that has ended is not reaped until its handle goes, so its id, and its group's, stay its own.
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

#ifdef __linux__
#include <sys/syscall.h>
#else
#include <sys/event.h>
#endif

#include <csignal>
#include <polder/blocking.hpp>

#include "backends/posix/descriptor_numbers.hpp"
#include "backends/posix/pipe_end.hpp"

extern "C" char** environ;  // NOLINT(readability-redundant-declaration): only some systems' headers have it.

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
  if (errno != ESRCH) return fail(Error(last_errno()));
  siginfo_t ending{};  // macOS does not find one that is exiting, so there will be no event.
  waitid(P_PID, static_cast<id_t>(child), &ending, WEXITED | WNOWAIT);
  return queue;
#endif
}

/// A child, from its start until it is reaped.
class Offspring {
 public:
  Offspring() = default;
  Offspring(const Offspring&) = delete;
  Offspring& operator=(const Offspring&) = delete;
  ~Offspring() { end(); }

  void begin(pid_t id, bool leads_group) {
    id_ = id;
    target_ = leads_group ? -id : id;
  }

  // Linux signals the owner of one end of a pipe when the other is closed. With both ends set so, it kills the child
  // however this process ends. `PR_SET_PDEATHSIG` would do so when the starting thread does, and spare the group.
  Result<> tie_to_this_process() {
#ifdef __linux__
    POLDER_TRY_ASSIGN(lifeline_, open_pipe_ends());
    for (const int end : {lifeline_.first.get(), lifeline_.second.get()}) {
      POLDER_TRY(system_call([&] { return fcntl(end, F_SETOWN, target_); }));
      POLDER_TRY(system_call([&] { return fcntl(end, F_SETSIG, SIGKILL); }));
      POLDER_TRY(system_call([&] { return fcntl(end, F_SETFL, O_ASYNC); }));
    }
#endif
    return {};
  }

  void send(int signal) const {
    if (target_ != id_) ::kill(target_, signal);
    if (target_ == id_ || getpgid(id_) != id_) ::kill(id_, signal);  // It may have left its group.
  }

  [[nodiscard]] Result<ExitStatus> status(int flags = WNOHANG) const {
    siginfo_t ending{};
    if (!system_call([&] { return waitid(P_PID, static_cast<id_t>(id_), &ending, WEXITED | WNOWAIT | flags); }))
      return fail(Errc::not_found, "something else has waited for it, or SIGCHLD is ignored");
    if (ending.si_pid == 0) return fail(Errc::would_block);
    if (ending.si_code == CLD_EXITED) return ExitStatus{.code = ending.si_status};
    return ExitStatus{.code = 128 + ending.si_status, .signal = ending.si_status};
  }

  /// False if its id may be another's by now.
  [[nodiscard]] bool is_ours() const {
    const Result<ExitStatus> ended = status();
    return ended || ended.error() == Errc::would_block;
  }

  void end() {
    if (id_ != 0 && is_ours()) {
      send(SIGKILL);
      static_cast<void>(system_call([&] { return waitpid(id_, nullptr, 0); }));
    }
    id_ = 0;
    lifeline_ = std::pair<Descriptor, Descriptor>();
  }

 private:
  pid_t id_ = 0;      // Zero while there is none.
  pid_t target_ = 0;  // For `kill`.
  std::pair<Descriptor, Descriptor> lifeline_;
};

class ProcessHandle final : public PosixHandle {
 public:
  ProcessHandle(PosixNetwork& network, Descriptor exit_event, std::unique_ptr<Offspring> child)
      : PosixHandle(network, std::move(exit_event)), child_(std::move(child)) {}

  Result<ExitStatus> wait_for_exit() override {
    return desc().retry(Lane::read, [this] {
      // kqueue's only event may come a moment before the child can be waited for.
      return child_->status(check_ready(Interest::readable) ? 0 : WNOHANG);
    });
  }

  void stop_process(bool forcibly) override {
    if (child_->is_ours()) child_->send(forcibly ? SIGKILL : SIGTERM);
  }

  void release() override {
    child_->end();
    PosixHandle::release();
  }

 private:
  std::unique_ptr<Offspring> child_;
};

// The child's end of a pipe blocks. And `posix_spawn` takes no number above the soft limit, where Polder may have put
// it.
Result<Descriptor> lend_to_child(Descriptor end) {
  POLDER_TRY(system_call([&] { return fcntl(end.get(), F_SETFL, 0); }));
  POLDER_TRY_ASSIGN(const int low, system_call([&] { return fcntl(end.get(), F_DUPFD_CLOEXEC, STDERR_FILENO + 1); }));
  return Descriptor(low);
}

/// What `posix_spawn` is to do. It keeps the first failure.
class SpawnPlan {
 public:
  explicit SpawnPlan(bool makes_group) {
    note(posix_spawn_file_actions_init(&actions));
    note(posix_spawnattr_init(&attributes_));
    // Whatever this process does about these, a program expects to start without it.
    sigset_t signals;
    sigemptyset(&signals);
    note(posix_spawnattr_setsigmask(&attributes_, &signals));
    sigaddset(&signals, SIGPIPE);
    note(posix_spawnattr_setsigdefault(&attributes_, &signals));
    int flags = POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF;
    if (makes_group) flags |= POSIX_SPAWN_SETPGROUP;
#ifdef __APPLE__
    flags |= POSIX_SPAWN_CLOEXEC_DEFAULT;  // There a new socket or pipe is inheritable for a moment.
    for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO})
      note(posix_spawn_file_actions_addinherit_np(&actions, stream));
#endif
    note(posix_spawnattr_setflags(&attributes_, static_cast<short>(flags)));
  }
  SpawnPlan(const SpawnPlan&) = delete;
  SpawnPlan& operator=(const SpawnPlan&) = delete;
  ~SpawnPlan() {
    posix_spawnattr_destroy(&attributes_);
    posix_spawn_file_actions_destroy(&actions);
  }

  void note(int code) { failure_ = failure_ != 0 ? failure_ : code; }

  Result<pid_t> spawn(const std::vector<std::string>& command,
                      const std::optional<std::vector<std::string>>& environment) {
    const std::vector<char*> arguments = as_pointers(command);
    const std::vector<char*> variables = environment ? as_pointers(*environment) : std::vector<char*>();
    pid_t child = 0;
    const std::lock_guard guard(descriptor_limit_mutex());  // `posix_spawn` runs no fork handlers.
    if (failure_ == 0)
      note(posix_spawnp(&child, arguments.front(), &actions, &attributes_, arguments.data(),
                        environment ? variables.data() : environ));
    if (failure_ != 0) return fail(Error(static_cast<std::errc>(failure_)));
    return child;
  }

  posix_spawn_file_actions_t actions{};

 private:
  static std::vector<char*> as_pointers(const std::vector<std::string>& texts) {
    std::vector<char*> pointers(texts.size() + 1);
    std::ranges::transform(texts, pointers.begin(),
                           [](const std::string& text) { return const_cast<char*>(text.c_str()); });
    return pointers;
  }

  posix_spawnattr_t attributes_{};
  int failure_ = 0;
};

}  // namespace

Result<Child> PosixNetwork::start_process(const std::vector<std::string>& command, const ProcessOptions& options) {
  const bool makes_group = options.input != Wiring::inherit;
  SpawnPlan plan(makes_group);
  Child child;
  std::array<Descriptor, 3> childs_ends;
  const std::array wirings{options.input, options.output, options.merges_errors ? Wiring::inherit : options.errors};
  for (std::size_t index = 0; index < wirings.size(); ++index) {
    const int stream = static_cast<int>(index);
    if (wirings[index] == Wiring::nothing)
      plan.note(posix_spawn_file_actions_addopen(&plan.actions, stream, "/dev/null", O_RDWR, 0));
    if (wirings[index] != Wiring::pipe) continue;
    POLDER_TRY_ASSIGN(auto ends, open_pipe_ends());
    auto& [ours, theirs] = ends;
    if (stream == STDIN_FILENO) std::swap(ours, theirs);
    POLDER_TRY_ASSIGN(
        child.pipes[index],
        PosixHandle::open<PipeEnd>(*this, std::move(ours), stream == STDIN_FILENO ? Lane::write : Lane::read));
    POLDER_TRY_ASSIGN(childs_ends[index], lend_to_child(std::move(theirs)));
    plan.note(posix_spawn_file_actions_adddup2(&plan.actions, childs_ends[index].get(), stream));
  }
  if (options.merges_errors) plan.note(posix_spawn_file_actions_adddup2(&plan.actions, STDOUT_FILENO, STDERR_FILENO));
  if (!options.directory.empty())
    plan.note(posix_spawn_file_actions_addchdir_np(&plan.actions, options.directory.c_str()));

  auto offspring = std::make_unique<Offspring>();
  POLDER_TRY_ASSIGN(const pid_t id, blocking([&] { return plan.spawn(command, options.environment); }));
  offspring->begin(id, makes_group);
  POLDER_TRY(offspring->tie_to_this_process());
  POLDER_TRY_ASSIGN(Descriptor exit_event, open_exit_event(id));
  POLDER_TRY_ASSIGN(child.process,
                    PosixHandle::open<ProcessHandle>(*this, std::move(exit_event), std::move(offspring)));
  child.id = id;
  return child;
}

}  // namespace polder::detail
