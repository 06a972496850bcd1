#include <atomic>
#include <polder/heap.hpp>

#include "runtime/contract/platform.hpp"

namespace polder {

bool trim_heap() {
  constexpr int spacing = 10;
  static std::atomic<Time> not_before;
  const Time start = platform::now();
  Time due = not_before;
  if (start < due || !not_before.compare_exchange_strong(due, Time::max())) return false;
  platform::trim_heap();
  not_before = start + spacing * (platform::now() - start);
  return true;
}

}  // namespace polder
