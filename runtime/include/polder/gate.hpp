#pragma once

#include <polder/detail/wait_list.hpp>

namespace polder {

/// Lets a destructor wait for the calls that other fibers are still in, as those of Polder's own streams do. Each call
/// holds the gate. The destructor makes the calls fail, and then drains it.
class Gate {
 public:
  /// Make one before anything in the call that can wait.
  class Hold {
   public:
    explicit Hold(Gate& gate) : visit_(gate.lock_) {}

   private:
    detail::Visit visit_;
  };

  /// Waits until nobody holds it, even in a cancelled fiber.
  void drain() { lock_.outlast_visitors(); }

 private:
  detail::WaitLock lock_;
};

}  // namespace polder
