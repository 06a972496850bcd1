#include "runtime/scheduler/stack_pool.hpp"

#include <algorithm>
#include <bit>
#include <mutex>
#include <polder/detail/spin_lock.hpp>
#include <string>
#include <vector>

#include "runtime/contract/platform.hpp"

namespace polder::detail {

namespace {

constexpr std::size_t smallest_stack = std::size_t{32} * 1024;
constexpr std::size_t largest_stack = std::size_t{1024} * 1024 * 1024;

// Unused stacks of one size keep their pages up to this much address space, which is 1,024 default
// stacks. Past it they are trimmed, so that memory falls back after a burst.
constexpr std::size_t warm_bytes = std::size_t{256} * 1024 * 1024;

/// The unused stacks of one size.
class Shelf {
 public:
  std::size_t take(std::span<std::byte*> into) {
    const std::lock_guard guard(lock_);
    std::vector<std::byte*>& source = warm_.empty() ? trimmed_ : warm_;
    const std::size_t count = std::min(into.size(), source.size());
    std::ranges::copy(std::span(source).last(count), into.begin());
    source.resize(source.size() - count);
    return count;
  }

  void give_back(std::span<std::byte* const> stacks, std::size_t size) {
    {
      const std::lock_guard guard(lock_);
      if (warm_.size() < warm_bytes / size) {
        warm_.insert(warm_.end(), stacks.begin(), stacks.end());
        return;
      }
    }
    for (std::byte* stack : stacks) platform::trim_stack({stack, size});
    const std::lock_guard guard(lock_);
    trimmed_.insert(trimmed_.end(), stacks.begin(), stacks.end());
  }

 private:
  SpinLock lock_;
  std::vector<std::byte*> warm_;
  std::vector<std::byte*> trimmed_;
};

Shelf& shelf_for(std::size_t size) {
  // Never destroyed, since a static `Runtime` may stop after this file's statics have gone.
  static auto& shelves = *new std::array<Shelf, std::bit_width(largest_stack / smallest_stack)>;
  return shelves[static_cast<std::size_t>(std::countr_zero(size / smallest_stack))];
}

}  // namespace

Result<std::size_t> round_stack_size(std::size_t wanted) {
  if (wanted > largest_stack) {
    return fail(Errc::invalid_argument, "a stack of " + std::to_string(wanted) + " bytes is over the limit of 1 GiB");
  }
  return std::bit_ceil(std::max(wanted, smallest_stack));
}

Result<Stack> take_stack(std::size_t size) {
  std::byte* stack = nullptr;
  if (shelf_for(size).take({&stack, 1}) == 0) {
    POLDER_TRY_ASSIGN(stack, platform::allocate_stack(size));
  }
  return Stack(stack, size);
}

void give_back_stack(Stack stack) { shelf_for(stack.size()).give_back(std::array{stack.data()}, stack.size()); }

StackCache::~StackCache() { shelf_for(stack_size_).give_back(std::span(stacks_).first(count_), stack_size_); }

bool StackCache::refill() {
  count_ = shelf_for(stack_size_).take(std::span(stacks_).first(stacks_.size() / 2));
  return count_ != 0;
}

void StackCache::spill() {
  count_ = stacks_.size() / 2;
  shelf_for(stack_size_).give_back(std::span(stacks_).subspan(count_), stack_size_);
}

}  // namespace polder::detail
