// What a thread can do with its own record and with another's.
#include "posix/wasm/threads/thread.hpp"

#include <threads.h>

#include <cstring>
#include <string_view>
#include <utility>

#include "posix/libc.hpp"
#include "posix/wasm/threads/loose_call.hpp"
#include "runtime/base/fatal.hpp"

#include "posix/wasm/threads/attributes.hpp"

namespace polder::detail::posix {

[[clang::no_destroy]] constinit Thread main_thread;
constinit thread_local Thread* current_thread = &main_thread;

void Thread::run(Callback body) {
  fiber = current_fiber();
  const auto as_current = [this, body] {
    current_thread = this;
    body();
  };
  locals.run(as_current);
  fiber = nullptr;
}

namespace {

int join(pthread_t id, void** result, Deadline until) {
  Thread& thread = thread_of(id);
  if (&thread == own_thread()) return EDEADLK;
  if (thread.is_detached || thread.is_call) return EINVAL;
  for (test_cancel(); !thread.has_ended; test_cancel()) {
    if (thread.joiners.wait(regardless(WaitKind::join, until)) == Waking::timed_out && !thread.has_ended)
      return ETIMEDOUT;
  }
  if (result) *result = thread.result;
  if (&thread != &main_thread) delete &thread;
  return 0;
}

int exchange_setting(int& setting, int value, int highest, int* old) {
  const int before = setting;
  if (const int failure = set(setting, value, highest)) return failure;
  if (old) *old = before;
  test_asynchronous_cancel();
  return 0;
}

}  // namespace

extern "C" {

pthread_t __wrap_pthread_self() { return id_of(this_thread()); }

int __wrap_pthread_join(pthread_t id, void** result) { return join(id, result, Deadline::never()); }

int __wrap_pthread_tryjoin_np(pthread_t id, void** result) {
  spend_budget();
  return thread_of(id).has_ended ? join(id, result, Deadline::never()) : EBUSY;
}

int __wrap_pthread_timedjoin_np(pthread_t id, void** result, const timespec* time) {
  return time && !is_valid(*time) ? EINVAL : join(id, result, deadline_at(CLOCK_REALTIME, time));
}

int __wrap_pthread_detach(pthread_t id) {
  Thread& thread = thread_of(id);
  if (std::exchange(thread.is_detached, true)) return EINVAL;
  if (thread.has_ended && &thread != &main_thread) delete &thread;
  return 0;
}

void __wrap_pthread_exit(void* result) {
  if (!exit_thread) std::exit(0);  // It is the only thread.
  exit_thread(result);
}

int __wrap_pthread_cancel(pthread_t id) {
  Thread& thread = thread_of(id);
  thread.is_cancelled = true;
  if (thread.cancel_state == PTHREAD_CANCEL_ENABLE) thread.interrupt();
  test_asynchronous_cancel();
  return 0;
}

void __wrap_pthread_testcancel() {
  spend_budget();
  test_cancel();
}

int __wrap_pthread_setcancelstate(int state, int* old) {
  return exchange_setting(this_thread().cancel_state, state, PTHREAD_CANCEL_DISABLE, old);
}

int __wrap_pthread_setcanceltype(int type, int* old) {
  return exchange_setting(this_thread().cancel_type, type, PTHREAD_CANCEL_ASYNCHRONOUS, old);
}

// What the macros `pthread_cleanup_push` and `pthread_cleanup_pop` call.
void __wrap__pthread_cleanup_push(__ptcb* record, void (*clean)(void*), void* argument) {
  *record = {clean, argument, std::exchange(this_thread().cleanups, record)};
}

void __wrap__pthread_cleanup_pop(__ptcb* record, int runs) {
  this_thread().cleanups = record->__next;
  if (runs != 0) call_loosely(record->__f, record->__x);
}

int __wrap_pthread_setname_np(pthread_t id, const char* name) {
  auto& kept = thread_of(id).name;
  if (std::strlen(name) >= kept.size()) return ERANGE;
  std::memcpy(kept.data(), name, std::strlen(name) + 1);
  return 0;
}

int __wrap_pthread_getname_np(pthread_t id, char* into, size_t size) {
  const auto& kept = thread_of(id).name;
  if (size < kept.size()) return ERANGE;
  std::memcpy(into, kept.data(), kept.size());
  return 0;
}

int __wrap_pthread_getattr_np(pthread_t id, pthread_attr_t* attributes) {
  const Thread& thread = thread_of(id);
  pthread_attr_init(attributes);
  pthread_attr_setdetachstate(attributes, thread.is_detached ? PTHREAD_CREATE_DETACHED : PTHREAD_CREATE_JOINABLE);
  if (!thread.fiber) return pthread_attr_setstacksize(attributes, thread.stack_size);
  return pthread_attr_setstack(attributes, thread.fiber->context.stack.data(), thread.fiber->context.stack.size());
}

int __wrap_pthread_getschedparam(pthread_t /*id*/, int* policy, sched_param* parameters) {
  *policy = SCHED_OTHER;
  *parameters = {};
  return 0;
}

int __wrap_pthread_setschedparam(pthread_t /*id*/, int policy, const sched_param* /*parameters*/) {
  return policy == SCHED_OTHER ? 0 : EPERM;
}

// The C libraries have these of C11's as other names for their own.
pthread_t __wrap_thrd_current() { return __wrap_pthread_self(); }
int __wrap_thrd_detach(pthread_t id) { return __wrap_pthread_detach(id) == 0 ? thrd_success : thrd_error; }
void* __wrap_tss_get(pthread_key_t key) { return pthread_getspecific(key); }

// Nothing forks.
int __wrap_pthread_atfork(void (* /*before*/)(), void (* /*in_parent*/)(), void (* /*in_child*/)()) { return 0; }
}

}  // namespace polder::detail::posix
