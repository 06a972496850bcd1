#pragma once

#include <array>
#include <cstddef>
#include <polder/error.hpp>
#include <span>

namespace polder::detail {

using Stack = std::span<std::byte>;

/// The size that a stack of at least `wanted` bytes gets. Fails above 1 GiB.
Result<std::size_t> round_stack_size(std::size_t wanted);

/// The process's unused stacks. `size` comes from `round_stack_size`, and the result is the lowest address.
Result<std::byte*> take_stack(std::size_t size);
void give_back_stack(Stack stack);

struct FreedStacks {
  std::size_t count = 0;
  /// Whether a later call may find more.
  bool has_more = false;
};

/// Returns to the host the stacks that nobody has needed since the last call, except for a few.
FreedStacks free_idle_stacks();

/// A worker's own few stacks of one size, so that most spawns take no lock for one. That halves their cost.
class StackCache {
 public:
  explicit StackCache(std::size_t stack_size) : stack_size_(stack_size) {}
  StackCache(const StackCache&) = delete;
  StackCache& operator=(const StackCache&) = delete;
  ~StackCache();

  Result<std::byte*> take(std::size_t size) {
    if (size != stack_size_ || (count_ == 0 && !refill())) return take_stack(size);
    return stacks_[--count_];
  }

  void give_back(Stack stack) {
    if (stack.size() != stack_size_) {
      give_back_stack(stack);
      return;
    }
    if (count_ == stacks_.size()) spill();
    stacks_[count_++] = stack.data();
  }

 private:
  bool refill();
  void spill();

  std::size_t stack_size_;
  std::size_t count_ = 0;
  std::array<std::byte*, 64> stacks_{};
};

}  // namespace polder::detail
