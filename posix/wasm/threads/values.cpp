// The values that end with a thread: those of its keys, and its thread-locals.
#include <algorithm>
#include <cstdlib>
#include <polder/allocating.hpp>
#include <utility>

#include "posix/wasm/threads/loose_call.hpp"
#include "posix/wasm/threads/thread.hpp"

namespace polder::detail::posix {

namespace {

struct Key {
  bool is_taken = false;
  void (*destroy)(void*) = nullptr;
};

constinit std::array<Key, 1024> keys;  // As many as glibc has.

constexpr int destructor_rounds = 4;  // `PTHREAD_DESTRUCTOR_ITERATIONS`

bool is_key(pthread_key_t key) { return key < keys.size() && keys[key].is_taken; }

void destroy_thread_locals(Thread& thread) {
  while (!thread.destructors.empty()) {
    const auto [destroy, object] = thread.destructors.back();
    thread.destructors.pop_back();
    destroy(object);
  }
}

template <class Change>
int growing(Change change) {
  return allocating([&]() -> Result<> { return change(), Result<>(); }) ? 0 : ENOMEM;
}

}  // namespace

void Thread::destroy_values() {
  destroy_thread_locals(*this);
  for (int round = 0; round < destructor_rounds; ++round) {
    for (std::size_t key = 0; key < key_values.size(); ++key) {
      void* const value = std::exchange(key_values[key], nullptr);
      if (value && keys[key].destroy) call_loosely(keys[key].destroy, value);
    }
  }
  destroy_thread_locals(*this);
}

extern "C" {

int __wrap_pthread_key_create(pthread_key_t* key, void (*destroy)(void*)) {
  const auto free = std::ranges::find(keys, false, &Key::is_taken);
  if (free == keys.end()) return EAGAIN;
  *free = {true, destroy};
  *key = static_cast<pthread_key_t>(free - keys.begin());
  return 0;
}

int __wrap_pthread_key_delete(pthread_key_t key) {
  if (!is_key(key)) return EINVAL;
  keys[key] = {};
  const auto forget = [key](Thread& thread) {
    if (key < thread.key_values.size()) thread.key_values[key] = nullptr;
  };
  forget(main_thread);
  for (Thread* each = other_threads.front(); each; each = List<Thread>::after(*each)) forget(*each);
  return 0;
}

void* __wrap_pthread_getspecific(pthread_key_t key) {
  const std::vector<void*>& values = this_thread().key_values;
  return key < values.size() ? values[key] : nullptr;
}

int __wrap_pthread_setspecific(pthread_key_t key, const void* value) {
  if (!is_key(key)) return EINVAL;
  std::vector<void*>& values = this_thread().key_values;
  return growing([&] {
    if (key >= values.size()) values.resize(key + 1);
    values[key] = const_cast<void*>(value);
  });
}

// The C++ ABI's call, for each thread-local that has a destructor.
int __wrap___cxa_thread_atexit(void (*destroy)(void*), void* object, void* /*module*/) {
  Thread& thread = this_thread();
  // Anew each time, so that the thread-locals of `main` go before the statics that were made earlier.
  if (&thread == &main_thread) std::atexit([] { destroy_thread_locals(main_thread); });
  return growing([&] { thread.destructors.push_back({destroy, object}); });
}
}

}  // namespace polder::detail::posix
