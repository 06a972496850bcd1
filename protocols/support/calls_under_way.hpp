#pragma once

#include <atomic>
#include <cstddef>
#include <polder/fiber.hpp>
#include <polder/sync.hpp>

namespace polder::support {

/// Lets a destructor wait for the calls that other fibers are still in. One call can end another, whose
/// fiber then destroys the object while the first is inside.
class CallsUnderWay {
 public:
  /// Make one before anything in the call that can wait.
  class Call {
   public:
    explicit Call(CallsUnderWay& calls) : calls_(calls) { ++calls_.count_; }
    Call(const Call&) = delete;
    Call& operator=(const Call&) = delete;
    ~Call() {
      if (--calls_.count_ == 0) calls_.all_left_.release();
    }

   private:
    CallsUnderWay& calls_;
  };

  [[nodiscard]] bool any() const { return count_ > 1; }

  /// For the destructor, once it has made sure that the calls will end.
  void wait() {
    if (--count_ != 0) static_cast<void>(shielded([this] { return all_left_.acquire(); }));
  }

 private:
  std::atomic<std::size_t> count_ = 1;  // With the owner.
  Semaphore all_left_;
};

}  // namespace polder::support
