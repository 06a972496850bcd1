#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <polder/address.hpp>
#include <polder/inspect.hpp>
#include <polder/task.hpp>
#include <vector>

namespace polder {

namespace detail {
class Network;
class Scheduler;
struct Determinism;
struct OuterRun {};
}  // namespace detail

/// The network and the clock of a run. A default one is the target's own, and `Simulation::runtime_options` has
/// another.
class Backend {
 public:
  Backend() = default;

 private:
  friend class Runtime;
  friend struct detail::Access;

  explicit Backend(std::shared_ptr<detail::Network> network, const detail::Determinism* determinism = nullptr)
      : network_(std::move(network)), determinism_(determinism) {}
  explicit Backend(detail::OuterRun /*tag*/) : is_outer_(true) {}

  bool is_outer_ = false;
  std::shared_ptr<detail::Network> network_;
  const detail::Determinism* determinism_ = nullptr;  // The network owns it.
};

struct RuntimeOptions {
  /// How many fibers run at once, up to 1,024. Zero means `POLDER_WORKERS`, or without that the
  /// CPUs that affinity and the container's quota allow. wasm always has one.
  unsigned processors = 0;

  /// Runs every fiber on one thread, one at a time, for code that depends on thread-locals. A fiber
  /// that blocks that thread then holds up all the others.
  bool one_thread = false;

  /// The default for fibers. Zero means 256 KiB natively and 64 KiB on wasm.
  std::size_t stack_size = 0;

  /// When a fiber holds its thread for this long, a spare thread takes over the other fibers.
  Duration stall_limit = std::chrono::milliseconds(10);

  /// Told once of each such stall. It runs on the monitor's thread, so it must be quick.
  std::function<void(const FiberInfo&)> on_stall{};

  /// Replaces the host's name lookup. It may block: natively it runs on a thread for lookups, which
  /// can outlast the runtime if the lookup is cancelled.
  std::function<Result<std::vector<Address>>(const std::string& name, Family family)> resolver{};

  Backend backend{};
};

/// A scheduler with its threads and its pollers. It can run, stop and run again, and several can run
/// side by side. A socket works only in the run that opened it. Any thread may call these methods.
class Runtime {
 public:
  explicit Runtime(RuntimeOptions options = {});
  Runtime(const Runtime&) = delete;
  Runtime& operator=(const Runtime&) = delete;
  /// Calls `stop`. So it may be destroyed from within its run, which then ends by itself.
  ~Runtime();

  /// Runs `body` as the first fiber, with the calling thread as a worker. When it ends, cancels any
  /// fibers that are left, waits for them, and returns its result.
  template <class Body>
  [[nodiscard]] Result<ValueOf<Body&>> run(Body body, std::source_location where = std::source_location::current()) {
    return detail::invoke_through(body, [&](detail::Callback call) { return run_first_fiber(call, where); });
  }

  /// Runs the runtime on threads of its own until `stop`. Needs `Capability::threads`.
  [[nodiscard]] Result<> start();

  /// Hands the running runtime a new fiber. Fails with `closed` if it is not running.
  template <class Body>
  [[nodiscard]] Result<TaskFor<Body>> spawn(Body&& body, const FiberOptions& options = {},
                                            std::source_location where = std::source_location::current()) {
    return detail::Access::start<TaskFor<Body>>(this, std::forward<Body>(body), options, where);
  }

  /// Cancels every fiber, which ends the run. After `start`, it also waits for that end, unless the
  /// caller is part of the run: a fiber, a `blocking` call or `on_stall`.
  void stop();

  [[nodiscard]] Counters counters() const;
  [[nodiscard]] std::vector<FiberInfo> list_fibers() const;

 private:
  friend class Group;
  struct State;

  Result<> run_first_fiber(detail::Callback body, std::source_location where);
  [[nodiscard]] std::shared_ptr<detail::Scheduler> scheduler() const;

  std::shared_ptr<State> state_;
};

namespace detail {
int report_to_exit_status(const Error& error);
}

/// Runs `body` in a new runtime and gives a status for `main` to return: the `int` that `body`
/// returns, if any, or else 0. An error is printed to standard error and gives 1.
template <class Body>
int run(Body body, RuntimeOptions options = {}, std::source_location where = std::source_location::current()) {
  const auto result = Runtime(std::move(options)).run(std::move(body), where);
  if (!result) return detail::report_to_exit_status(result.error());
  if constexpr (std::is_same_v<ValueOf<Body&>, int>) {
    return *result;
  } else {
    return 0;
  }
}

}  // namespace polder
