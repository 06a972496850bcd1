// A thread's locks, held by a call that parks.
//
// Another fiber that blocked its thread on such a lock could keep the holder from ever running again, and a recursive
// mutex would let it straight in. So calls list the locks that they hold, and a fiber parks for a lock whose holder
// has parked. Every other wait for a lock still blocks the thread. Polder's own locks are among those, since it never
// parks with one, and that matters: it takes them in places where it could not park.
#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>

#include <algorithm>
#include <climits>
#include <polder/fiber.hpp>

#include "posix/linux/alarm.hpp"
#include "posix/linux/host_state.hpp"
#include "posix/linux/next.hpp"
#include "posix/linux/registry.hpp"

namespace polder::detail::posix {

namespace {

// A holder that is running may yet park, so a call blocks its thread for only this long before it looks again.
constexpr std::chrono::microseconds longest_block(500);

// glibc keeps these in a condition variable's `__wrefs`, and the last in a `pthread_once_t`.
constexpr unsigned condition_is_shared = 1;
constexpr unsigned condition_is_monotonic = 2;
constexpr int once_is_done = 2;

std::uintptr_t key_of(const void* lock) { return reinterpret_cast<std::uintptr_t>(lock); }

struct Queued : Link<> {
  explicit Queued(const void* lock);
  Queued(const Queued&) = delete;
  Queued& operator=(const Queued&) = delete;
  ~Queued();

  std::uintptr_t key;
  bool was_woken = false;
  Alarm alarm;
};

constinit Registry<Hold> all_holds;
constinit Registry<Queued> all_queued;

Queued::Queued(const void* lock) : key(key_of(lock)) { all_queued.add(*this); }
Queued::~Queued() { all_queued.remove(*this); }

[[gnu::constructor]] void forget_locks_in_children() {
  pthread_atfork(nullptr, nullptr, [] {
    all_holds.forget_all();
    all_queued.forget_all();
  });
}

void wake_queued(std::uintptr_t key, std::size_t most = SIZE_MAX) {
  WakeList woken;
  all_queued.for_each(key, [&](Queued& each) {
    if (most == 0 || std::exchange(each.was_woken, true)) return;
    --most;
    each.alarm.ring(woken);
  });
}

// Past the last place, a lock goes unlisted.
Hold* new_hold(Call& call, const void* lock, bool is_shared) {
  HostState& state = *call.host;
  const auto free = std::ranges::find(state.holds, 0U, &Hold::key);
  if (free == state.holds.end()) return nullptr;
  state.holds_in_use = std::max(state.holds_in_use, static_cast<std::size_t>(free - state.holds.begin()) + 1);
  *free = {{}, key_of(lock), &call.fiber, is_shared};
  return &*free;
}

void drop(Hold& hold) {
  all_holds.remove(hold);
  wake_queued(std::exchange(hold.key, 0));
}

// Passes on the status of a call that took the lock, or did not.
int note_taken(int status, const void* lock, bool is_shared) {
  Call* call = status == 0 || status == EOWNERDEAD ? current_call() : nullptr;
  if (Hold* hold = call ? new_hold(*call, lock, is_shared) : nullptr) all_holds.add(*hold);
  return status;
}

int note_released(int status, const void* lock) {
  Call* call = status == 0 ? current_call() : nullptr;
  if (!call) return status;
  const std::span holds = std::span(call->host->holds).first(call->host->holds_in_use);
  if (const auto hold = std::ranges::find(holds, key_of(lock), &Hold::key); hold != holds.end()) drop(*hold);
  return status;
}

// Whether a fiber asks, and a call that has parked stands in its way.
bool is_held_by_parked(const void* lock, bool wants_shared) {
  if (!all_holds.may_have(key_of(lock))) return false;
  const Fiber* self = current_fiber();
  bool is_held = false;
  all_holds.for_each(key_of(lock), [&](const Hold& each) {
    is_held |= self && each.holder != self && !(wants_shared && each.is_shared) && !each.holder->on_thread.load();
  });
  return is_held;
}

// Gives false if the time runs out first. Taking a lock cannot fail, so this ignores cancellation.
bool outwait_parked(const void* lock, bool wants_shared, Deadline until = Deadline::never()) {
  while (is_held_by_parked(lock, wants_shared)) {
    const PinScope pin;
    Queued queued(lock);
    if (!is_held_by_parked(lock, wants_shared)) break;
    if (!queued.alarm.wait({.kind = WaitKind::mutex, .cancellable = false, .deadline = until})) return false;
  }
  return true;
}

Deadline deadline_at(clockid_t clock, const timespec& time) {
  timespec now{};
  clock_gettime(clock, &now);
  return time.tv_sec < 0 ? Duration() : Duration(to_duration(time).value() - to_duration(now).value());
}

timespec end_of_next_block() {
  const auto end = (std::chrono::system_clock::now() + longest_block).time_since_epoch();
  return {.tv_sec = end / std::chrono::seconds(1), .tv_nsec = (end % std::chrono::seconds(1)).count()};
}

// One way to hold one kind of lock.
template <class Lock>
struct Taking {
  /// For a fiber in a call.
  int take_in_steps(Lock* lock, Deadline until) const {
    for (;;) {
      if (!outwait_parked(lock, is_shared, until)) return ETIMEDOUT;
      int status = at_once(lock);
      if (status == EBUSY) {
        const timespec end = end_of_next_block();
        status = by_time(lock, &end);
      }
      if (status != ETIMEDOUT || until.has_passed()) return note_taken(status, lock, is_shared);
    }
  }

  int take(Lock* lock) const {
    if (current_call()) return take_in_steps(lock, Deadline::never());
    outwait_parked(lock, is_shared);
    return whenever(lock);
  }

  int try_take(Lock* lock) const {
    return is_held_by_parked(lock, is_shared) ? EBUSY : note_taken(at_once(lock), lock, is_shared);
  }

  template <class Plain>
  int take_by(Lock* lock, clockid_t clock, const timespec* time, Plain plain) const {
    if (!current_fiber() || !is_valid(*time)) return plain();
    if (current_call()) return take_in_steps(lock, deadline_at(clock, *time));
    return outwait_parked(lock, is_shared, deadline_at(clock, *time)) ? plain() : ETIMEDOUT;
  }

  bool is_shared;
  Hidden<int(Lock*)>& whenever;
  Hidden<int(Lock*)>& at_once;
  Hidden<int(Lock*, const timespec*)>& by_time;
};

constexpr Taking<pthread_mutex_t> locking{false, next::pthread_mutex_lock, next::pthread_mutex_trylock,
                                          next::pthread_mutex_timedlock};
constexpr Taking<pthread_rwlock_t> reading{true, next::pthread_rwlock_rdlock, next::pthread_rwlock_tryrdlock,
                                           next::pthread_rwlock_timedrdlock};
constexpr Taking<pthread_rwlock_t> writing{false, next::pthread_rwlock_wrlock, next::pthread_rwlock_trywrlock,
                                           next::pthread_rwlock_timedwrlock};

std::span<unsigned> words_of(pthread_cond_t& condition) {
  return {reinterpret_cast<unsigned*>(&condition), sizeof condition / sizeof(unsigned)};
}

// glibc 2.41 has moved the flags, and the headers may be another release's. So this sees where a new one gets them.
std::size_t find_flags() {
  pthread_condattr_t attributes;
  pthread_condattr_init(&attributes);
  pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
  pthread_cond_t sample;
  pthread_cond_init(&sample, &attributes);
  const std::span words = words_of(sample);
  return static_cast<std::size_t>(std::ranges::find(words, condition_is_monotonic) - words.begin());
}

unsigned flags_of(pthread_cond_t* condition) {
  static const std::size_t place = find_flags();
  return std::atomic_ref(words_of(*condition)[place]).load();
}

// Another process's signal would not reach a fiber.
bool parks_for(pthread_cond_t* condition) { return current_call() && !(flags_of(condition) & condition_is_shared); }

int wait_for_signal(pthread_cond_t* condition, pthread_mutex_t* mutex, Deadline until) {
  bool was_signalled = false;
  {
    Queued queued(condition);
    if (const int status = note_released(next::pthread_mutex_unlock(mutex), mutex)) return status;
    // Any thread may signal, so to the deadlock check this is a wait for the outside world.
    static_cast<void>(queued.alarm.wait({.kind = WaitKind::blocking_call, .cancellable = false, .deadline = until}));
    all_queued.for_each(queued.key, [&](Queued& each) {
      if (&each == &queued) was_signalled = std::exchange(each.was_woken, true);
    });
  }
  const int status = locking.take(mutex);
  return status != 0 || was_signalled ? status : ETIMEDOUT;
}

// Before an initialiser that runs once. A call lists it as held before it starts, so that no other blocks behind it.
void begin_once(const void* flag) {
  for (Call* call = current_call();; sched_yield()) {
    outwait_parked(flag, false);
    Hold* hold = call ? new_hold(*call, flag, false) : nullptr;
    if (!hold || all_holds.add_first(*hold)) return;
    hold->key = 0;
  }
}

// The guard of a local `static`, laid out as libstdc++ has it. With `-static-libstdc++` there is no other to call.
constexpr int guard_done = 1;
constexpr int guard_busy = 0x100;
constexpr int guard_awaited = 0x10000;

// Gives 1 if the caller is to run the initialiser.
int enter_guard(int* guard) {
  begin_once(guard);
  const std::atomic_ref state(*guard);
  for (int seen = 0; !state.compare_exchange_strong(seen, guard_busy); seen = 0) {
    if (seen == guard_done) {
      if (__tsan_acquire) __tsan_acquire(guard);
      return note_released(0, guard);
    }
    if (state.compare_exchange_strong(seen, guard_busy | guard_awaited)) {
      syscall(SYS_futex, guard, FUTEX_WAIT_PRIVATE, guard_busy | guard_awaited, nullptr);
    }
  }
  return 1;
}

void leave_guard(int* guard, int state) {
  if (__tsan_release) __tsan_release(guard);
  if (std::atomic_ref(*guard).exchange(state) & guard_awaited) syscall(SYS_futex, guard, FUTEX_WAKE_PRIVATE, INT_MAX);
  note_released(0, guard);
}

}  // namespace

void forget_holds(HostState& state) {
  for (Hold& hold : std::span(state.holds).first(state.holds_in_use)) {
    if (hold.key != 0) drop(hold);
  }
}

POLDER_REPLACE(int, pthread_mutex_lock, pthread_mutex_t* mutex) { return locking.take(mutex); }
POLDER_REPLACE(int, pthread_mutex_trylock, pthread_mutex_t* mutex) { return locking.try_take(mutex); }
POLDER_REPLACE(int, pthread_mutex_timedlock, pthread_mutex_t* mutex, const timespec* time) {
  return locking.take_by(mutex, CLOCK_REALTIME, time, [&] { return next::pthread_mutex_timedlock(mutex, time); });
}
POLDER_REPLACE(int, pthread_mutex_clocklock, pthread_mutex_t* mutex, clockid_t clock, const timespec* time) {
  return locking.take_by(mutex, clock, time, [&] { return next::pthread_mutex_clocklock(mutex, clock, time); });
}
POLDER_REPLACE(int, pthread_mutex_unlock, pthread_mutex_t* mutex) {
  return note_released(next::pthread_mutex_unlock(mutex), mutex);
}

POLDER_REPLACE(int, pthread_rwlock_rdlock, pthread_rwlock_t* lock) { return reading.take(lock); }
POLDER_REPLACE(int, pthread_rwlock_wrlock, pthread_rwlock_t* lock) { return writing.take(lock); }
POLDER_REPLACE(int, pthread_rwlock_tryrdlock, pthread_rwlock_t* lock) { return reading.try_take(lock); }
POLDER_REPLACE(int, pthread_rwlock_trywrlock, pthread_rwlock_t* lock) { return writing.try_take(lock); }
POLDER_REPLACE(int, pthread_rwlock_timedrdlock, pthread_rwlock_t* lock, const timespec* time) {
  return reading.take_by(lock, CLOCK_REALTIME, time, [&] { return next::pthread_rwlock_timedrdlock(lock, time); });
}
POLDER_REPLACE(int, pthread_rwlock_timedwrlock, pthread_rwlock_t* lock, const timespec* time) {
  return writing.take_by(lock, CLOCK_REALTIME, time, [&] { return next::pthread_rwlock_timedwrlock(lock, time); });
}
POLDER_REPLACE(int, pthread_rwlock_clockrdlock, pthread_rwlock_t* lock, clockid_t clock, const timespec* time) {
  return reading.take_by(lock, clock, time, [&] { return next::pthread_rwlock_clockrdlock(lock, clock, time); });
}
POLDER_REPLACE(int, pthread_rwlock_clockwrlock, pthread_rwlock_t* lock, clockid_t clock, const timespec* time) {
  return writing.take_by(lock, clock, time, [&] { return next::pthread_rwlock_clockwrlock(lock, clock, time); });
}
POLDER_REPLACE(int, pthread_rwlock_unlock, pthread_rwlock_t* lock) {
  return note_released(next::pthread_rwlock_unlock(lock), lock);
}

POLDER_REPLACE(int, pthread_cond_wait, pthread_cond_t* condition, pthread_mutex_t* mutex) {
  if (!parks_for(condition)) return next::pthread_cond_wait(condition, mutex);
  return wait_for_signal(condition, mutex, Deadline::never());
}
POLDER_REPLACE(int, pthread_cond_timedwait, pthread_cond_t* condition, pthread_mutex_t* mutex, const timespec* time) {
  if (!parks_for(condition) || !is_valid(*time)) return next::pthread_cond_timedwait(condition, mutex, time);
  const clockid_t clock = flags_of(condition) & condition_is_monotonic ? CLOCK_MONOTONIC : CLOCK_REALTIME;
  return wait_for_signal(condition, mutex, deadline_at(clock, *time));
}
POLDER_REPLACE(int, pthread_cond_clockwait, pthread_cond_t* condition, pthread_mutex_t* mutex, clockid_t clock,
               const timespec* time) {
  if (!parks_for(condition) || !is_valid(*time)) return next::pthread_cond_clockwait(condition, mutex, clock, time);
  return wait_for_signal(condition, mutex, deadline_at(clock, *time));
}

// The fibers come last, since one that is woken may destroy the condition variable.
POLDER_REPLACE(int, pthread_cond_signal, pthread_cond_t* condition) {
  const int status = next::pthread_cond_signal(condition);
  wake_queued(key_of(condition), 1);
  return status;
}
POLDER_REPLACE(int, pthread_cond_broadcast, pthread_cond_t* condition) {
  const int status = next::pthread_cond_broadcast(condition);
  wake_queued(key_of(condition));
  return status;
}

POLDER_REPLACE(int, pthread_once, pthread_once_t* flag, void (*initialise)()) {
  if (!current_fiber() || std::atomic_ref(*flag).load() == once_is_done) return next::pthread_once(flag, initialise);
  begin_once(flag);
  const auto end_once = [](const pthread_once_t* begun) { note_released(0, begun); };
  const std::unique_ptr<pthread_once_t, decltype(end_once)> also_if_it_throws(flag);
  return next::pthread_once(flag, initialise);
}

// Weak, since Clang's ThreadSanitizer has these too, and its own must win.
extern "C" {
[[gnu::weak]] int polder_guard_acquire(int* guard) __asm__("__cxa_guard_acquire");
[[gnu::weak]] void polder_guard_release(int* guard) __asm__("__cxa_guard_release");
[[gnu::weak]] void polder_guard_abort(int* guard) __asm__("__cxa_guard_abort");

int polder_guard_acquire(int* guard) { return enter_guard(guard); }
void polder_guard_release(int* guard) { leave_guard(guard, guard_done); }
void polder_guard_abort(int* guard) { leave_guard(guard, 0); }
}

}  // namespace polder::detail::posix
