#include "posix/wasm/threads/attributes.hpp"

#include <cerrno>
#include <climits>

namespace polder::detail::posix {

namespace {

constexpr int highest_priority = 99;  // Linux's.

LockAttributes& of_lock(auto* attributes) { return state_of<LockAttributes>(attributes); }
ThreadAttributes& of_thread(const pthread_attr_t* attributes) { return state_of<ThreadAttributes>(attributes); }

int give(auto value, auto* into) {
  *into = value;
  return 0;
}

}  // namespace

extern "C" {

int __wrap_pthread_attr_init(pthread_attr_t* attributes) { return of_thread(attributes) = {}, 0; }

int __wrap_pthread_attr_setstacksize(pthread_attr_t* attributes, size_t size) {
  if (size < PTHREAD_STACK_MIN) return EINVAL;
  of_thread(attributes).stack_size = size;
  return 0;
}
int __wrap_pthread_attr_getstacksize(const pthread_attr_t* attributes, size_t* size) {
  return give(of_thread(attributes).stack_size, size);
}

int __wrap_pthread_attr_setstack(pthread_attr_t* attributes, void* stack, size_t size) {
  if (const int failure = __wrap_pthread_attr_setstacksize(attributes, size)) return failure;
  of_thread(attributes).stack = stack;
  return 0;
}
int __wrap_pthread_attr_getstack(const pthread_attr_t* attributes, void** stack, size_t* size) {
  *stack = of_thread(attributes).stack;
  return give(of_thread(attributes).stack_size, size);
}

int __wrap_pthread_attr_setguardsize(pthread_attr_t* attributes, size_t size) {
  return of_thread(attributes).guard_size = size, 0;
}
int __wrap_pthread_attr_getguardsize(const pthread_attr_t* attributes, size_t* size) {
  return give(of_thread(attributes).guard_size, size);
}

int __wrap_pthread_attr_setdetachstate(pthread_attr_t* attributes, int state) {
  return set(of_thread(attributes).detach_state, state, PTHREAD_CREATE_DETACHED);
}
int __wrap_pthread_attr_getdetachstate(const pthread_attr_t* attributes, int* state) {
  return give(of_thread(attributes).detach_state, state);
}

int __wrap_pthread_attr_setinheritsched(pthread_attr_t* attributes, int inherits) {
  return set(of_thread(attributes).inherits, inherits, PTHREAD_EXPLICIT_SCHED);
}
int __wrap_pthread_attr_getinheritsched(const pthread_attr_t* attributes, int* inherits) {
  return give(of_thread(attributes).inherits, inherits);
}

int __wrap_pthread_attr_setschedpolicy(pthread_attr_t* attributes, int policy) {
  return set(of_thread(attributes).policy, policy, SCHED_RR);
}
int __wrap_pthread_attr_getschedpolicy(const pthread_attr_t* attributes, int* policy) {
  return give(of_thread(attributes).policy, policy);
}

int __wrap_pthread_attr_setscope(pthread_attr_t* attributes, int scope) {
  return set(of_thread(attributes).scope, scope, PTHREAD_SCOPE_PROCESS);
}
int __wrap_pthread_attr_getscope(const pthread_attr_t* attributes, int* scope) {
  return give(of_thread(attributes).scope, scope);
}

int __wrap_pthread_attr_setschedparam(pthread_attr_t* attributes, const sched_param* parameters) {
  return set(of_thread(attributes).priority, parameters->sched_priority, highest_priority);
}
int __wrap_pthread_attr_getschedparam(const pthread_attr_t* attributes, sched_param* parameters) {
  return give(of_thread(attributes).priority, &parameters->sched_priority);
}

int __wrap_pthread_mutexattr_init(pthread_mutexattr_t* attributes) { return of_lock(attributes) = {}, 0; }

int __wrap_pthread_mutexattr_settype(pthread_mutexattr_t* attributes, int type) {
  return set(of_lock(attributes).type, type, PTHREAD_MUTEX_ERRORCHECK);
}
int __wrap_pthread_mutexattr_gettype(const pthread_mutexattr_t* attributes, int* type) {
  return give(of_lock(attributes).type, type);
}

int __wrap_pthread_mutexattr_setpshared(pthread_mutexattr_t* attributes, int sharing) {
  return set(of_lock(attributes).sharing, sharing, PTHREAD_PROCESS_SHARED);
}
int __wrap_pthread_mutexattr_getpshared(const pthread_mutexattr_t* attributes, int* sharing) {
  return give(of_lock(attributes).sharing, sharing);
}

int __wrap_pthread_mutexattr_setprotocol(pthread_mutexattr_t* attributes, int protocol) {
  return set(of_lock(attributes).protocol, protocol, PTHREAD_PRIO_PROTECT);
}
int __wrap_pthread_mutexattr_getprotocol(const pthread_mutexattr_t* attributes, int* protocol) {
  return give(of_lock(attributes).protocol, protocol);
}

int __wrap_pthread_mutexattr_setrobust(pthread_mutexattr_t* /*attributes*/, int robustness) {
  return robustness == PTHREAD_MUTEX_STALLED ? 0 : ENOTSUP;
}
int __wrap_pthread_mutexattr_getrobust(const pthread_mutexattr_t* /*attributes*/, int* robustness) {
  return give(PTHREAD_MUTEX_STALLED, robustness);
}

int __wrap_pthread_condattr_init(pthread_condattr_t* attributes) { return of_lock(attributes) = {}, 0; }

int __wrap_pthread_condattr_setpshared(pthread_condattr_t* attributes, int sharing) {
  return set(of_lock(attributes).sharing, sharing, PTHREAD_PROCESS_SHARED);
}
int __wrap_pthread_condattr_getpshared(const pthread_condattr_t* attributes, int* sharing) {
  return give(of_lock(attributes).sharing, sharing);
}

int __wrap_pthread_condattr_setclock(pthread_condattr_t* attributes, clockid_t clock) {
  if (clock != CLOCK_MONOTONIC && clock != CLOCK_REALTIME) return EINVAL;
  of_lock(attributes).is_monotonic = clock == CLOCK_MONOTONIC;
  return 0;
}
int __wrap_pthread_condattr_getclock(const pthread_condattr_t* attributes, clockid_t* clock) {
  return give(of_lock(attributes).is_monotonic ? CLOCK_MONOTONIC : CLOCK_REALTIME, clock);
}
}

}  // namespace polder::detail::posix
