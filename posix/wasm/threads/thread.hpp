// A thread is a fiber with thread-locals of its own: `main`, one from `pthread_create`, or one in a `cooperative` call.
// Polder's other fibers share the record of `main`, as natively they share a worker's thread.
#pragma once

#include <pthread.h>

#include <array>
#include <cstdint>
#include <vector>

#include "posix/wasm/threads/wait_queue.hpp"
#include "runtime/scheduler/worker.hpp"
#include "wasm/thread_locals.hpp"

namespace polder::detail::posix {

/// A bit for each signal, from the lowest on.
using SignalBits = std::uint64_t;

/// Sent to the process, and blocked by every thread so far.
inline SignalBits process_signals = 0;

/// Whether the program has called `exit`, which has come to its end. It outlasts the outer run and its `Nesting`.
inline bool is_exiting = false;

struct Thread : Link<> {
  struct Destructor {
    void (*destroy)(void*);
    void* object;
  };

  /// Calls `body`, which must not throw, with this as the record of the calling fiber.
  void run(Callback body);
  /// Destroys its thread-locals and its keys' values.
  void destroy_values();
  /// Ends its wait, if it is in one of this layer's.
  void interrupt() const {
    if (waits.queue) waits.queue->interrupt(*waits.node);
  }
  /// Whether it stands in one of this layer's calls, and so will look for signals.
  [[nodiscard]] bool is_suspended() const { return waits.queue || is_yielding; }
  [[nodiscard]] bool has_signals() const { return ((pending_signals | process_signals) & ~blocked_signals) != 0; }

  Fiber* fiber = nullptr;
  platform::ThreadLocals locals;
  std::vector<Destructor> destructors;
  std::vector<void*> key_values;
  std::array<char, 16> name{};
  std::size_t stack_size = 0;
  bool is_call = false;

  struct {
    WaitQueue* queue = nullptr;
    WaitNode* node = nullptr;
  } waits;
  bool is_yielding = false;

  SignalBits blocked_signals = 0;
  SignalBits pending_signals = 0;
  SignalBits awaited_signals = 0;

  __ptcb* cleanups = nullptr;
  int cancel_state = PTHREAD_CANCEL_ENABLE;
  int cancel_type = PTHREAD_CANCEL_DEFERRED;
  bool is_cancelled = false;

  bool is_detached = false;
  bool has_ended = false;
  void* result = nullptr;
  WaitQueue joiners;
};

extern Thread main_thread;
/// All but `main`.
inline constinit List<Thread> other_threads;
extern constinit thread_local Thread* current_thread;

inline Thread& this_thread() { return *current_thread; }

/// Null for a fiber that only shares the record of `main`.
inline Thread* own_thread() {
  return current_thread->fiber && current_thread->fiber == current_fiber() ? current_thread : nullptr;
}

inline Thread& thread_of(pthread_t id) { return *reinterpret_cast<Thread*>(id); }  // NOLINT(performance-no-int-to-ptr)
inline pthread_t id_of(Thread& thread) { return reinterpret_cast<pthread_t>(&thread); }

/// What `pthread_exit` throws, so that destructors run as they do with glibc.
struct ThreadExit {};

// These are weak so that a program without threads or signals links none of their code. Neither is called there.

/// Runs the handlers of the signals that the thread has.
[[gnu::weak]] Waking handle_signals();
[[gnu::weak, noreturn]] void exit_thread(void* result);

/// A cancellation point.
inline void test_cancel() {
  const Thread& thread = this_thread();
  if (thread.is_cancelled && thread.cancel_state == PTHREAD_CANCEL_ENABLE && exit_thread && own_thread()) [[unlikely]]
    exit_thread(PTHREAD_CANCELED);  // NOLINT(performance-no-int-to-ptr)
}

/// For the places where a thread that may be cancelled at any time could otherwise stay for ever.
inline void test_asynchronous_cancel() {
  if (this_thread().cancel_type == PTHREAD_CANCEL_ASYNCHRONOUS) test_cancel();
}

}  // namespace polder::detail::posix
