// Child processes. They need `Capability::processes`.
#pragma once

#include <cstdint>
#include <optional>
#include <polder/host_stream.hpp>
#include <string>
#include <vector>

namespace polder {

/// What one of a child's standard streams is.
enum class Wiring : std::uint8_t { pipe, inherit, nothing };

struct ProcessOptions {
  Wiring input = Wiring::nothing;
  Wiring output = Wiring::pipe;
  Wiring errors = Wiring::inherit;
  /// Sends its errors wherever its output goes, in place of `errors`.
  bool merges_errors = false;
  /// Where it starts. Empty means where the caller is.
  std::string directory{};
  /// All its variables, each as `NAME=VALUE`. Without this, it has the caller's.
  std::optional<std::vector<std::string>> environment{};
};

struct ExitStatus {
  int code = 0;    ///< What it gave to `exit`, or as in a shell 128 and the signal.
  int signal = 0;  ///< The one that ended it, or zero.
};

/// Owns a child, and with it the child's process group. Destroying it kills all of those that are left, and waits for
/// the child, unless that may not be killed. On Linux they are also killed once this process, and any copy that `fork`
/// made of it, has died.
///
/// Under a terminal, or if it inherits the input, a child stays in the caller's group, so that it may prompt and gets
/// Ctrl-C. On Linux its living descendants then stand in for the group, except at this process's death.
///
/// On Windows a job object is the group, under a terminal too, and is also killed once this process has died.
class Process {
 public:
  Process(Process&& other) noexcept = default;
  Process& operator=(Process&& other) noexcept;
  ~Process();

  /// Parks until the child has ended. A child whose pipe is full does not end, so read first. Fails with `cancelled`,
  /// and the child then goes on.
  [[nodiscard]] Result<ExitStatus> wait();

  /// Send `SIGTERM` and `SIGKILL` to it and its group. Any fiber or thread may call them. On Windows both end it at
  /// once, with the status of that signal.
  void terminate();
  void kill();

  [[nodiscard]] std::int64_t id() const { return id_; }

  /// Each is closed unless it is wired as a `pipe`. Close `input` to end it.
  HostStream input;
  HostStream output;
  HostStream errors;

 private:
  friend struct detail::Access;

  Process(detail::Owned<detail::ProcessHandle> handle, std::int64_t id) : handle_(std::move(handle)), id_(id) {}

  detail::Owned<detail::ProcessHandle> handle_;
  std::int64_t id_;
};

/// Starts a program, which the `PATH` of the caller finds unless its name has a slash. No shell reads `command`, so
/// each word reaches the child as it is. Fails with `not_found` or `permission_denied` if the program cannot run.
[[nodiscard]] Result<Process> start_process(const std::vector<std::string>& command,
                                            const ProcessOptions& options = {});

}  // namespace polder
