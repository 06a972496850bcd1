#include <cstdlib>
#include <mutex>
#include <optional>
#include <polder/allocating.hpp>
#include <polder/capabilities.hpp>
#include <polder/catching.hpp>
#include <polder/runtime.hpp>
#include <tuple>
#include <utility>

#include "runtime/base/fatal.hpp"
#include "runtime/io/network.hpp"
#include "runtime/scheduler/nested_poller.hpp"
#include "runtime/scheduler/scheduler.hpp"
#include "runtime/scheduler/worker.hpp"

namespace polder {

using detail::Scheduler;

namespace {

std::unexpected<Error> already_running() { return fail(Errc::invalid_argument, "this runtime is already running"); }

std::atomic<const detail::Fiber*> exiting_fiber{nullptr};

// It comes before the destructors of the statics that were made before the first run.
void watch_for_exit() {
  [[maybe_unused]] static const int status = std::atexit([] { exiting_fiber.store(detail::current_fiber()); });
}

}  // namespace

bool detail::has_begun_to_exit(const Fiber& fiber) { return exiting_fiber.load(std::memory_order_relaxed) == &fiber; }

// A run shares it, so that the `Runtime` may be destroyed from within.
struct Runtime::State {
  State() = default;
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() {
    if (background) background->detach();  // Nobody outside the run was left to join it.
  }

  [[nodiscard]] Result<std::shared_ptr<Scheduler>> make_scheduler(detail::NestedPoller* nested) const {
    const detail::Determinism* determinism = options.backend.determinism_;
    POLDER_TRY_ASSIGN(RuntimeOptions settled, Scheduler::settle(options, determinism != nullptr));
    std::shared_ptr<detail::Network> network = options.backend.network_;
    std::vector<detail::Poller*> pollers;
    const bool is_inner = nested && !network;  // A simulation keeps the thread to itself.
    if (is_inner) {
      network = nested->outer().scheduler().network().shared_from_this();
      pollers.push_back(nested);
    } else if (!network) {
      POLDER_TRY_ASSIGN(network, detail::make_network(settled.processors));
    }
    while (pollers.size() < settled.processors) pollers.push_back(&network->poller(pollers.size()));
    auto made = std::make_shared<Scheduler>(std::move(settled), std::move(network), pollers, determinism);
    if (is_inner) made->nesting = Scheduler::Nesting::inner;
    if (options.backend.is_outer_) {  // It begins before the program's constructors.
      made->nesting = Scheduler::Nesting::outer;
    } else {
      watch_for_exit();
      POLDER_TRY(made->timeline().obey_environment());
    }
    return made;
  }

  /// Makes the scheduler for a new run, and starts its other threads.
  Result<std::shared_ptr<Scheduler>> begin_run(detail::NestedPoller* nested = nullptr) {
    POLDER_TRY_ASSIGN(auto created, allocating([&] { return make_scheduler(nested); }));
    {
      const std::lock_guard guard(lock);
      if (scheduler) return already_running();
      scheduler = created;
    }
    if (Result<> started = created->start_threads(); !started) {
      complete_run(*created);
      return fail(std::move(started).error());
    }
    return created;
  }

  void complete_run(Scheduler& running) {
    running.run();
    const std::lock_guard guard(lock);
    scheduler = nullptr;
  }

  std::shared_ptr<Scheduler> current_scheduler() {
    const std::lock_guard guard(lock);
    return scheduler;
  }

  void join_background() {
    if (background) background->join();
    background.reset();
  }

  RuntimeOptions options;

  detail::SpinLock lock;
  std::shared_ptr<Scheduler> scheduler;

  platform::Mutex background_mutex;
  std::optional<platform::Thread> background;
};

Runtime::Runtime(RuntimeOptions options) : state_(std::make_shared<State>()) { state_->options = std::move(options); }

Runtime::~Runtime() {
  if (const auto running = scheduler(); running && running->is_inherited()) {
    std::ignore = new (std::nothrow) std::shared_ptr<State>(state_);  // Its threads are the parent's to join.
    return;                                                           // NOLINT(clang-analyzer-cplusplus.NewDeleteLeaks)
  }
  stop();
}

std::shared_ptr<Scheduler> Runtime::scheduler() const { return state_->current_scheduler(); }

Result<> Runtime::run_first_fiber(detail::Callback body, std::source_location where) {
  std::optional<detail::NestedPoller> nested;
  if (detail::Worker* const worker = platform::current_worker()) {
    if (platform::has_threads || worker->scheduler().nesting != Scheduler::Nesting::outer)
      return fail(Errc::invalid_argument, "run: called from a fiber; use spawn, or run it on another thread");
    nested.emplace(*worker);
  }
  const std::shared_ptr<State> state = state_;
  const auto running = state->begin_run(nested ? &*nested : nullptr);
  if (!running) return fail(running.error().during("run"));
  Scheduler& scheduler = **running;

  Group first;
  Result<> outcome;
  const auto run_then_stop = [&] {
    outcome = catching(body);
    scheduler.stop();
    return outcome;
  };
  const Result<> spawned = first.spawn_on(*this, run_then_stop, {.name = "main"}, where);
  if (!spawned) scheduler.stop();
  state->complete_run(scheduler);
  return spawned ? outcome : spawned;
}

Result<> Runtime::start() {
  if (!platform::has_threads) return fail(unsupported(Capability::threads).error().during("start"));
  // A part of the run must not wait below: for its own thread, or for a `stop` that waits for the run.
  if (const auto running = scheduler(); running && running->waits_for_this_thread()) {
    return fail(already_running().error().during("start"));
  }
  const std::lock_guard guard(state_->background_mutex);
  if (const auto previous = scheduler(); previous && previous->has_finished()) state_->join_background();

  // The new thread begins the run itself, so that no run is left without a thread if none can be had.
  Result<> begun;
  platform::Parker on_begun;
  const auto serve = [state = state_, &begun, &on_begun] {
    const auto running = state->begin_run();
    if (!running) begun = fail(running.error().during("start"));
    on_begun.unpark();
    if (running) state->complete_run(**running);
  };
  POLDER_TRY_ASSIGN(platform::Thread thread, allocating([&] { return platform::Thread::start(serve); }));
  on_begun.park_until(Time::max());
  if (begun) {
    state_->join_background();  // Its run has ended, perhaps only just now, or this one could not have begun.
    state_->background = std::move(thread);
  } else {
    thread.join();
  }
  return begun;
}

void Runtime::stop() {
  const std::shared_ptr<State> state = state_;  // Once `run` returns, its caller may destroy this object.
  const auto running = state->current_scheduler();
  if (running) running->stop();
  if (running && (running->waits_for_this_thread() || running->is_inherited())) return;
  const std::lock_guard guard(state->background_mutex);
  // Another thread may have started the next run by now, and that one is not this call's to wait for.
  if (const auto latest = state->current_scheduler(); !latest || latest == running) state->join_background();
}

Counters Runtime::counters() const {
  const auto running = scheduler();
  return running ? running->counters() : Counters();
}

std::vector<FiberInfo> Runtime::list_fibers() const {
  const auto running = scheduler();
  return running ? running->list_fibers() : std::vector<FiberInfo>();
}

int detail::report_to_exit_status(const Error& error) {
  print_diagnostic(error);
  return 1;
}

}  // namespace polder
