#include "posix/wasm/threads/process.hpp"

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <optional>
#include <polder/allocating.hpp>
#include <polder/fiber.hpp>

#include "posix/wasm/limits.hpp"
#include "posix/wasm/threads/attributes.hpp"
#include "posix/wasm/threads/loose_call.hpp"
#include "posix/wasm/threads/signals.hpp"
#include "posix/wasm/threads/thread.hpp"
#include "runtime/base/fatal.hpp"
#include "runtime/scheduler/scheduler.hpp"
#include "wasm/entry.hpp"

namespace polder::detail::posix {

namespace {

constinit Runtime* runtime = nullptr;
constinit Scheduler* scheduler = nullptr;
constinit Group* threads = nullptr;
constinit std::size_t running_threads = 0;  // Besides `main`.

constinit std::optional<int> exit_status;
constinit WaitQueue exit_waiter;
constinit WaitQueue last_thread_waiter;

void begin_exit() {
  is_exiting = true;
  scheduler->nesting = Scheduler::Nesting::exiting;
  exit_waiter.wake_all();
}

// An exception that leaves a thread ends the program.
void run_main() noexcept {
  main_thread.fiber = current_fiber();
  main_thread.stack_size = main_stack_size;
  on_signals_wanted = watch_outside_signals;
  _start();
  begin_exit();
}

void supervise() {
  scheduler = &current_fiber()->scheduler();
  if (const Result<> started = threads->spawn([] { run_main(); }, {"main", main_stack_size}); !started)
    die(started.error().message());
  while (!is_exiting) exit_waiter.wait(regardless(WaitKind::join));
  if (close_descriptors) close_descriptors();
  scheduler->abandon();
  current_fiber()->worker->ask_for_tick();  // Or this fiber would hand the thread straight to the next.
}

void end(Thread& thread) {
  thread.cancel_state = PTHREAD_CANCEL_DISABLE;
  thread.destroy_values();
  thread.has_ended = true;
  thread.joiners.wake_all();
}

void run_to_end(Thread& thread, void* (*start)(void*), void* argument) noexcept {
  spend_budget(0);  // The process may be ending.
#ifdef __cpp_exceptions
  try {
    thread.result = call_loosely(start, argument);
  } catch (const ThreadExit&) {  // NOLINT(bugprone-empty-catch): it has left its result.
  }
#else
  thread.result = call_loosely(start, argument);
#endif
  end(thread);
}

void run_thread(Thread& thread, void* (*start)(void*), void* argument) {
  const auto body = [&] { run_to_end(thread, start, argument); };
  thread.run(body);
  thread.locals = {};
  other_threads.remove(thread);
  if (thread.is_detached) delete &thread;
  if (--running_threads == 0) last_thread_waiter.wake_all();
}

Result<> start_thread(pthread_t* id, const ThreadAttributes& attributes, void* (*start)(void*), void* argument) {
  auto thread = std::make_unique<Thread>();
  if (!thread->locals.allocate()) return fail(Errc::out_of_memory);
  thread->is_detached = attributes.detach_state == PTHREAD_CREATE_DETACHED;
  thread->stack_size = std::max(attributes.stack_size, least_stack_size);
  thread->blocked_signals = this_thread().blocked_signals;
  POLDER_TRY(spawn_in_process(*threads, [&own = *thread, start, argument] { run_thread(own, start, argument); },
                              {"thread", thread->stack_size}));
  other_threads.push_back(*thread);
  ++running_threads;
  *id = id_of(*thread.release());
  return {};
}

}  // namespace

Runtime& outer_runtime() { return *runtime; }

void exit_process(int status) {
  if (!current_fiber() || is_simulated()) return;
  if (!is_exiting) exit_status = status;
  begin_exit();
  for (WaitQueue never;;) never.wait(regardless(WaitKind::blocking_call));
}

void exit_thread(void* result) {
  Thread* const thread = own_thread();
  if (!thread || thread->is_call) die("pthread_exit was called in a fiber that is no thread");
  thread->cancel_state = PTHREAD_CANCEL_DISABLE;
  thread->result = result;
  while (const __ptcb* cleanup = thread->cleanups) {
    thread->cleanups = cleanup->__next;
    call_loosely(cleanup->__f, cleanup->__x);
  }
  if (thread == &main_thread) {
    end(main_thread);
    while (running_threads != 0) last_thread_waiter.wait(regardless(WaitKind::join));
    std::exit(0);
  }
#ifdef __cpp_exceptions
  throw ThreadExit();
#else
  die("pthread_exit and pthread_cancel need a Polder that was built with exceptions");
#endif
}

extern "C" {

// Not by `--wrap`, which would link this file, and so the outer run, into every program.
int pthread_create(pthread_t* id, const pthread_attr_t* attributes, void* (*start)(void*), void* argument) {
  const auto asked = attributes_in<ThreadAttributes>(attributes);
  // As for an ordinary user on Linux.
  if (asked.inherits == PTHREAD_EXPLICIT_SCHED && asked.policy != SCHED_OTHER) return EPERM;
  return allocating([&] { return start_thread(id, asked, start, argument); }) ? 0 : EAGAIN;
}

void polder_start_as_process() {
  platform::ThreadLocals::remember_first_values();
  // Neither is ever destroyed, since the run is left with its fibers.
  runtime = new Runtime({.backend = Access::make<Backend>(OuterRun())});
  threads = new Group;
  if (const Result<> ran = runtime->run([] { supervise(); }); !ran) die(ran.error().message());
  if (exit_status) std::_Exit(*exit_status);
}
}

}  // namespace polder::detail::posix
