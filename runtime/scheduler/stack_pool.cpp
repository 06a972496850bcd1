#include "runtime/scheduler/stack_pool.hpp"

#include <algorithm>
#include <bit>
#include <mutex>
#include <polder/allocating.hpp>
#include <string>
#include <vector>

#include "runtime/contract/platform.hpp"

namespace polder::detail {

namespace {

constexpr std::size_t smallest_stack = std::size_t{32} * 1024;
constexpr std::size_t largest_stack = std::size_t{1024} * 1024 * 1024;

// Without a monitor to free them later, unused stacks of one size are kept up to this much address space.
constexpr std::size_t most_bytes_without_threads = std::size_t{256} * 1024 * 1024;

// So much stays even when nobody needs it, which spares a quiet program all system calls for stacks.
constexpr std::size_t lasting_bytes = std::size_t{4} * 1024 * 1024;

/// The unused stacks of one size. Warm ones still have their pages, and the latest are on top. Trimmed ones could not
/// be freed.
class FreeList {
 public:
  std::size_t take(std::span<std::byte*> into) {
    const std::lock_guard guard(mutex_);
    std::vector<std::byte*>& source = warm_.empty() ? trimmed_ : warm_;
    const std::size_t count = std::min(into.size(), source.size());
    std::ranges::copy(std::span(source).last(count), into.begin());
    source.resize(source.size() - count);
    idle_ = std::min(idle_, warm_.size());
    return count;
  }

  void give_back(std::span<std::byte*> stacks, std::size_t size) {
    {
      const std::lock_guard guard(mutex_);
      if ((platform::has_threads || warm_.size() < most_bytes_without_threads / size) && append(warm_, stacks)) return;
    }
    platform::free_stacks(stacks, size);
  }

  /// Frees those that were not needed since the last call, or `all`.
  void free_some(std::size_t size, bool all, FreedStacks& freed) {
    std::vector<std::byte*> leaving;
    const std::size_t lasting = all ? 0 : lasting_bytes / size;
    std::unique_lock guard(mutex_);
    const std::size_t surplus = std::min(all ? SIZE_MAX : idle_, warm_.size() - std::min(warm_.size(), lasting));
    // Those that the host would not take go again with these, which may be their neighbours.
    if (surplus != 0 || all) leaving.swap(trimmed_);
    if (append(leaving, std::span(warm_).first(surplus)))
      warm_.erase(warm_.begin(), warm_.begin() + static_cast<std::ptrdiff_t>(surplus));
    freed.count += surplus;
    freed.has_more |= warm_.size() > lasting;
    guard.unlock();

    leaving.resize(platform::free_stacks(leaving, size));
    for (std::byte* stack : leaving) platform::trim_stack({stack, size});
    guard.lock();
    if (trimmed_.empty() && !leaving.empty()) {
      trimmed_.swap(leaving);
    } else {
      append(trimmed_, leaving);
    }
    idle_ = warm_.size();
  }

 private:
  static bool append(std::vector<std::byte*>& list, std::span<std::byte*> stacks) {
    return allocating([&] { list.insert(list.end(), stacks.begin(), stacks.end()); }).has_value();
  }

  platform::Mutex mutex_;  // Guards all below.
  std::vector<std::byte*> warm_;
  std::vector<std::byte*> trimmed_;
  std::size_t idle_ = 0;  // The fewest warm ones since `free_some`.
};

// Never destroyed, since a static `Runtime` may stop after this file's statics have gone.
union FreeLists {
  FreeLists() : each() {}
  ~FreeLists() {}  // NOLINT(modernize-use-equals-default): that would delete it.
  std::array<FreeList, std::bit_width(largest_stack / smallest_stack)> each;
};

FreeList& free_list_for(std::size_t size) {
  static FreeLists lists;
  return lists.each[static_cast<std::size_t>(std::countr_zero(size / smallest_stack))];
}

FreedStacks free_from_all_lists(bool all) {
  FreedStacks freed;
  for (std::size_t size = smallest_stack; size <= largest_stack; size *= 2)
    free_list_for(size).free_some(size, all, freed);
  return freed;
}

}  // namespace

Result<std::size_t> round_stack_size(std::size_t wanted) {
  if (wanted > largest_stack) {
    return allocating([wanted]() -> Result<std::size_t> {
      return fail(Errc::invalid_argument, "a stack of " + std::to_string(wanted) + " bytes is over the limit of 1 GiB");
    });
  }
  return std::bit_ceil(std::max(wanted, smallest_stack));
}

Result<std::byte*> take_stack(std::size_t size) {
  if (std::byte* stack = nullptr; free_list_for(size).take({&stack, 1}) != 0) return stack;
  const auto allocate = [size] { return platform::allocate_stack(size); };
  if (Result<std::byte*> fresh = allocating(allocate)) return fresh;
  free_from_all_lists(true);  // Stacks of other sizes may be in the way.
  return allocating(allocate);
}

void give_back_stack(Stack stack) {
  std::byte* start = stack.data();
  free_list_for(stack.size()).give_back({&start, 1}, stack.size());
}

FreedStacks free_idle_stacks() { return free_from_all_lists(false); }

StackCache::~StackCache() { free_list_for(stack_size_).give_back(std::span(stacks_).first(count_), stack_size_); }

bool StackCache::refill() {
  count_ = free_list_for(stack_size_).take(std::span(stacks_).first(stacks_.size() / 2));
  return count_ != 0;
}

void StackCache::spill() {
  count_ = stacks_.size() / 2;
  free_list_for(stack_size_).give_back(std::span(stacks_).subspan(count_), stack_size_);
}

}  // namespace polder::detail
