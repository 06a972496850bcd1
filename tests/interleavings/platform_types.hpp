// A platform whose threads are coroutines, so that `explore` decides how they interleave.
#pragma once

#include <cstddef>
#include <functional>
#include <polder/detail/spin_lock.hpp>
#include <polder/error.hpp>
#include <polder/time.hpp>
#include <span>

namespace polder::platform {

inline constexpr bool has_threads = true;
inline constexpr std::size_t default_stack_size = std::size_t{64} * 1024;

struct Context {
  void* registers = nullptr;
  Context& (*entry)(void*) = nullptr;
  void* argument = nullptr;
  std::span<std::byte> stack;
};

using Mutex = detail::SpinLock;

class Thread {
 public:
  static Result<Thread> start(std::function<void()> body);
  void join() const;
  void detach() {}

 private:
  std::size_t index_ = 0;
};

class Parker {
 public:
  bool park_until(Time deadline);
  void unpark();

 private:
  bool has_permit_ = false;
};

struct [[maybe_unused]] WorkerThreadScope {};

inline const std::byte* saved_stack_pointer(const Context& context) {
  return static_cast<std::byte*>(context.registers);
}
inline void prefetch(const void* /*address*/) {}

}  // namespace polder::platform
