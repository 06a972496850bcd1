// The attributes of threads and locks. Each keeps its state in the C library's type.
#pragma once

#include <pthread.h>
#include <sched.h>

#include <cerrno>
#include <cstddef>
#include <cstdint>

namespace polder::detail::posix {

/// What this layer keeps in one of the C library's opaque types.
template <class State, class Storage>
State& state_of(Storage* storage) {
  static_assert(sizeof(State) <= sizeof(Storage) && alignof(State) <= alignof(Storage));
  return *static_cast<State*>(const_cast<void*>(static_cast<const volatile void*>(storage)));
}

/// Of a mutex or a condition variable.
struct LockAttributes {
  std::uint8_t type = PTHREAD_MUTEX_NORMAL;
  bool is_monotonic = false;
  // These two change nothing, with one process and one priority.
  std::uint8_t sharing = PTHREAD_PROCESS_PRIVATE;
  std::uint8_t protocol = PTHREAD_PRIO_NONE;
};

struct ThreadAttributes {
  // Twice musl's. All stacks share 4 GiB, which so holds about 14,000 threads with a connection each.
  std::size_t stack_size = std::size_t{256} * 1024;
  std::uint8_t detach_state = PTHREAD_CREATE_JOINABLE;
  std::uint8_t inherits = PTHREAD_INHERIT_SCHED;
  std::uint8_t policy = SCHED_OTHER;
  // These change nothing. A fiber brings its own stack, and every change of the stack pointer is checked.
  std::uint8_t scope = PTHREAD_SCOPE_SYSTEM;
  std::uint8_t priority = 0;
  void* stack = nullptr;
  std::size_t guard_size = 0;
};

/// Null stands for the defaults.
template <class Attributes>
Attributes attributes_in(const auto* given) {
  return given ? state_of<Attributes>(given) : Attributes();
}

/// Stores a setting that runs from 0 to `highest`, and returns the error number.
template <class Field>
int set(Field& field, int value, int highest) {
  if (value < 0 || value > highest) return EINVAL;
  field = static_cast<Field>(value);
  return 0;
}

}  // namespace polder::detail::posix
