// Locks and condition variables. Each keeps its state in the C library's type, whose initialiser is all zeros.
#include <semaphore.h>

#include <climits>
#include <memory>
#include <utility>

#include "posix/libc.hpp"
#include "posix/wasm/threads/attributes.hpp"
#include "posix/wasm/threads/loose_call.hpp"
#include "posix/wasm/threads/thread.hpp"

namespace polder::detail::posix {

namespace {

/// When a call gives up: never, at once, or at a time that is checked only if it must wait.
struct Limit {
  bool may_wait = true;
  const timespec* time = nullptr;
  clockid_t clock = CLOCK_REALTIME;
};

constexpr Limit only_try{.may_wait = false};

// Unlike `is_valid`, it takes a time before the epoch, which has simply passed.
bool is_malformed(const timespec* time) { return time && (time->tv_nsec < 0 || time->tv_nsec >= 1'000'000'000); }

/// Gives zero once it has been woken, and `EAGAIN` if it should look again.
int wait_for_lock(WaitQueue& queue, Limit limit, WaitKind kind = WaitKind::mutex) {
  if (!limit.may_wait) {
    spend_budget();
    return EBUSY;
  }
  if (is_malformed(limit.time)) return EINVAL;
  if (kind == WaitKind::mutex) test_asynchronous_cancel();
  const Waking waking = queue.wait(regardless(kind, deadline_at(limit.clock, limit.time)));
  if (waking == Waking::woken) return 0;
  return waking == Waking::timed_out ? ETIMEDOUT : EAGAIN;
}

// A thread that polls a flag under a mutex must let the others change it. It does so after 4,096 locks without a wait.
void share_the_processor() {
  static unsigned locks = 0;
  if (++locks % 32 == 0 && own_thread() && !this_thread().is_call) spend_budget();
}

struct Mutex {
  int lock(Limit limit) {
    Fiber* const self = current_fiber();
    if (depth != 0 && owner == self) {
      if (type == PTHREAD_MUTEX_RECURSIVE) return ++depth, 0;
      if (type == PTHREAD_MUTEX_ERRORCHECK && limit.may_wait) return EDEADLK;
    }
    while (depth != 0) {
      if (const int code = wait_for_lock(waiters, limit); code != EAGAIN) return code;
    }
    owner = self;
    depth = 1;
    return 0;
  }

  [[nodiscard]] bool may_unlock() const {
    return depth != 0 && (type == PTHREAD_MUTEX_NORMAL || owner == current_fiber());
  }

  // It goes straight to the first waiter, which could otherwise never find it free.
  int unlock() {
    if (!may_unlock()) return EPERM;
    if (--depth != 0) return 0;
    owner = waiters.wake_one();
    depth = owner ? 1 : 0;
    return 0;
  }

  int type = PTHREAD_MUTEX_NORMAL;
  unsigned depth = 0;
  Fiber* owner = nullptr;
  WaitQueue waiters;
};

struct Condition {
  int wait(Mutex& mutex, const timespec* time) {
    test_cancel();
    if (!mutex.may_unlock()) return EPERM;
    const unsigned depth = std::exchange(mutex.depth, 1);
    mutex.unlock();
    const int code =
        wait_for_lock(waiters, {true, time, is_monotonic ? CLOCK_MONOTONIC : CLOCK_REALTIME}, WaitKind::condition);
    mutex.lock({});
    mutex.depth = depth;
    if (code != 0) test_cancel();  // Or it would use up a notification.
    return code == EAGAIN ? 0 : code;
  }

  bool is_monotonic = false;
  WaitQueue waiters;
};

// Readers go first, as with glibc, so one may take it twice.
struct ReadWriteLock {
  int lock(bool writes, Limit limit) {
    if (is_written && writer == current_fiber() && limit.may_wait) return EDEADLK;
    while (is_written || (writes && readers != 0)) {
      if (const int code = wait_for_lock(waiters, limit); code != 0 && code != EAGAIN) return code;
    }
    is_written = writes;
    writer = current_fiber();
    readers += writes ? 0 : 1;
    return 0;
  }

  int unlock() {
    if (!is_written && readers == 0) return EPERM;
    if (!std::exchange(is_written, false)) --readers;
    if (readers != 0 || waiters.empty()) return 0;
    waiters.wake_all();
    give_way();  // Before the caller can take it again.
    return 0;
  }

  bool is_written = false;
  unsigned readers = 0;
  Fiber* writer = nullptr;
  WaitQueue waiters;
};

struct Barrier {
  unsigned size = 0;
  unsigned arrived = 0;
  unsigned round = 0;
  WaitQueue waiters;
};

struct Semaphore {
  int acquire(const timespec* time) {
    for (test_cancel(); permits == 0; test_cancel()) {
      if (is_malformed(time)) return fail_with(EINVAL);
      const Waking waking = waiters.wait(regardless(WaitKind::semaphore, deadline_at(CLOCK_REALTIME, time)));
      if (waking == Waking::woken) return 0;
      if (waking == Waking::timed_out) return fail_with(ETIMEDOUT);
      if (waking == Waking::interrupted) return fail_with(EINTR);
    }
    --permits;
    return 0;
  }

  int permits = 0;
  WaitQueue waiters;
};

// These types have no room for a queue, and are seldom waited for.
constinit WaitQueue spinners;
constinit WaitQueue once_waiters;

enum OnceState : std::uint8_t { not_begun, under_way, done };

int lock_spinning(pthread_spinlock_t* lock, Limit limit) {
  while (*lock != 0) {
    if (wait_for_lock(spinners, limit) == EBUSY) return EBUSY;
  }
  *lock = 1;
  return 0;
}

}  // namespace

extern "C" {

int __wrap_pthread_mutex_init(pthread_mutex_t* mutex, const pthread_mutexattr_t* attributes) {
  state_of<Mutex>(mutex) = {.type = attributes_in<LockAttributes>(attributes).type};
  return 0;
}

int __wrap_pthread_mutex_destroy(pthread_mutex_t* mutex) { return state_of<Mutex>(mutex).depth == 0 ? 0 : EBUSY; }

int __wrap_pthread_mutex_lock(pthread_mutex_t* mutex) {
  share_the_processor();
  return state_of<Mutex>(mutex).lock({});
}

int __wrap_pthread_mutex_trylock(pthread_mutex_t* mutex) { return state_of<Mutex>(mutex).lock(only_try); }
int __wrap_pthread_mutex_timedlock(pthread_mutex_t* mutex, const timespec* time) {
  return state_of<Mutex>(mutex).lock({.time = time});
}
int __wrap_pthread_mutex_unlock(pthread_mutex_t* mutex) { return state_of<Mutex>(mutex).unlock(); }

int __wrap_pthread_cond_init(pthread_cond_t* condition, const pthread_condattr_t* attributes) {
  state_of<Condition>(condition) = {.is_monotonic = attributes_in<LockAttributes>(attributes).is_monotonic};
  return 0;
}

int __wrap_pthread_cond_destroy(pthread_cond_t* condition) {
  state_of<Condition>(condition).waiters.wake_all();
  return 0;
}

int __wrap_pthread_cond_timedwait(pthread_cond_t* condition, pthread_mutex_t* mutex, const timespec* time) {
  return state_of<Condition>(condition).wait(state_of<Mutex>(mutex), time);
}

int __wrap_pthread_cond_wait(pthread_cond_t* condition, pthread_mutex_t* mutex) {
  return __wrap_pthread_cond_timedwait(condition, mutex, nullptr);
}

int __wrap_pthread_cond_signal(pthread_cond_t* condition) {
  state_of<Condition>(condition).waiters.wake_one();
  return 0;
}

int __wrap_pthread_cond_broadcast(pthread_cond_t* condition) {
  state_of<Condition>(condition).waiters.wake_all();
  return 0;
}

int __wrap_pthread_rwlock_init(pthread_rwlock_t* lock, const pthread_rwlockattr_t* /*attributes*/) {
  state_of<ReadWriteLock>(lock) = {};
  return 0;
}

int __wrap_pthread_rwlock_destroy(pthread_rwlock_t* /*lock*/) { return 0; }
int __wrap_pthread_rwlock_rdlock(pthread_rwlock_t* lock) { return state_of<ReadWriteLock>(lock).lock(false, {}); }
int __wrap_pthread_rwlock_wrlock(pthread_rwlock_t* lock) { return state_of<ReadWriteLock>(lock).lock(true, {}); }
int __wrap_pthread_rwlock_tryrdlock(pthread_rwlock_t* lock) {
  return state_of<ReadWriteLock>(lock).lock(false, only_try);
}
int __wrap_pthread_rwlock_trywrlock(pthread_rwlock_t* lock) {
  return state_of<ReadWriteLock>(lock).lock(true, only_try);
}
int __wrap_pthread_rwlock_timedrdlock(pthread_rwlock_t* lock, const timespec* time) {
  return state_of<ReadWriteLock>(lock).lock(false, {.time = time});
}
int __wrap_pthread_rwlock_timedwrlock(pthread_rwlock_t* lock, const timespec* time) {
  return state_of<ReadWriteLock>(lock).lock(true, {.time = time});
}
int __wrap_pthread_rwlock_unlock(pthread_rwlock_t* lock) { return state_of<ReadWriteLock>(lock).unlock(); }

int __wrap_pthread_spin_init(pthread_spinlock_t* lock, int /*is_shared*/) { return *lock = 0; }
int __wrap_pthread_spin_destroy(pthread_spinlock_t* /*lock*/) { return 0; }
int __wrap_pthread_spin_lock(pthread_spinlock_t* lock) { return lock_spinning(lock, {}); }
int __wrap_pthread_spin_trylock(pthread_spinlock_t* lock) { return lock_spinning(lock, only_try); }
int __wrap_pthread_spin_unlock(pthread_spinlock_t* lock) {
  spinners.wake_all();
  return *lock = 0;
}

int __wrap_pthread_barrier_init(pthread_barrier_t* barrier, const pthread_barrierattr_t* /*attributes*/,
                                unsigned size) {
  state_of<Barrier>(barrier) = {.size = size};
  return size == 0 ? EINVAL : 0;
}

int __wrap_pthread_barrier_destroy(pthread_barrier_t* barrier) {
  return state_of<Barrier>(barrier).arrived == 0 ? 0 : EBUSY;
}

int __wrap_pthread_barrier_wait(pthread_barrier_t* storage) {
  auto& barrier = state_of<Barrier>(storage);
  if (++barrier.arrived == barrier.size) {
    barrier.arrived = 0;
    ++barrier.round;
    barrier.waiters.wake_all();
    return PTHREAD_BARRIER_SERIAL_THREAD;
  }
  for (const unsigned round = barrier.round; wait_for_lock(barrier.waiters, {}) != 0 && barrier.round == round;) {
  }
  return 0;
}

int __wrap_pthread_once(pthread_once_t* once, void (*initialise)()) {
  while (*once == under_way) wait_for_lock(once_waiters, {});
  if (*once == done) return 0;
  *once = under_way;
  // After an exception or a cancel, the next caller tries.
  const auto end = [](pthread_once_t* state) {
    if (*state == under_way) *state = not_begun;
    once_waiters.wake_all();
  };
  const std::unique_ptr<pthread_once_t, decltype(end)> guard(once);
  call_loosely(initialise, nullptr);
  *once = done;
  return 0;
}

int __wrap_sem_init(sem_t* semaphore, int /*is_shared*/, unsigned permits) {
  if (permits > INT_MAX) return fail_with(EINVAL);
  state_of<Semaphore>(semaphore) = {.permits = static_cast<int>(permits)};
  return 0;
}

int __wrap_sem_destroy(sem_t* /*semaphore*/) { return 0; }
int __wrap_sem_wait(sem_t* semaphore) { return state_of<Semaphore>(semaphore).acquire(nullptr); }
int __wrap_sem_timedwait(sem_t* semaphore, const timespec* time) {
  return state_of<Semaphore>(semaphore).acquire(time);
}

int __wrap_sem_trywait(sem_t* storage) {
  auto& semaphore = state_of<Semaphore>(storage);
  if (semaphore.permits != 0) return --semaphore.permits, 0;
  spend_budget();
  return fail_with(EAGAIN);
}

int __wrap_sem_post(sem_t* storage) {
  auto& semaphore = state_of<Semaphore>(storage);
  if (semaphore.permits == INT_MAX) return fail_with(EOVERFLOW);
  if (!semaphore.waiters.wake_one()) ++semaphore.permits;
  return 0;
}

int __wrap_sem_getvalue(sem_t* semaphore, int* permits) {
  *permits = state_of<Semaphore>(semaphore).permits;
  return 0;
}
}

}  // namespace polder::detail::posix
