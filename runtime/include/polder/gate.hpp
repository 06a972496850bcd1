#pragma once

#include <mutex>
#include <polder/detail/wait_list.hpp>

namespace polder {

/// Lets a destructor wait for the calls that other fibers are still in, as those of Polder's own streams do. Each call
/// holds the gate. The destructor makes the calls fail, and then drains it.
class Gate {
 public:
  /// Make one before anything in the call that can wait.
  class Hold {
   public:
    explicit Hold(Gate& gate) : hold_(gate.lock_) {}

   private:
    detail::LockHold hold_;
  };

  [[nodiscard]] bool is_held() {
    const std::lock_guard guard(lock_);
    return lock_.holders != 0;
  }

  /// Waits until nobody holds it, even in a cancelled fiber.
  void drain() { lock_.drain(); }

 private:
  detail::WaitLock lock_;
};

}  // namespace polder
