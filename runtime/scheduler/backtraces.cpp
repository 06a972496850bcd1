// Backtraces of parked fibers. An unwinder starts only from where it is called, so each fiber is resumed for a moment
// on the caller's thread, reads its own frames, and switches back.
#include <algorithm>
#include <array>
#include <map>
#include <polder/inspect.hpp>

#include "runtime/scheduler/scheduler.hpp"
#include "runtime/scheduler/worker.hpp"

namespace polder {

namespace detail {

namespace {

constexpr std::ptrdiff_t room_for_unwinder = std::ptrdiff_t{16} * 1024;
constexpr std::size_t own_frames = 2;  // Of the capture and its callback.

struct Inspected {
  FiberSnapshot snapshot;
  Fiber* held = nullptr;
  std::array<void*, own_frames + 32> frames{};
  std::size_t depth = 0;
};

// With every processor's lock held, a fiber that is still armed is in no queue. Whoever picks it later waits for this.
bool hold_if_parked(Fiber& fiber) { return fiber.is_armed() && !fiber.on_thread.exchange(true); }

template <class Context>  // So that wasm, which has none of this, does not compile it.
void read_frames(Inspected& inspected, Context& context) {
  if constexpr (platform::has_threads) {
    if (platform::saved_stack_pointer(context) - context.stack.data() < room_for_unwinder) return;
    Context inspector;
    const auto report = [&] {
      inspected.depth = platform::capture_backtrace(inspected.frames);
      platform::switch_context(context, inspector);
    };
    const Callback callback(report);
    inspected.held->inspection = &callback;
    platform::switch_context(inspector, context);
  }
}

}  // namespace

std::vector<FiberInfo> Scheduler::list_fibers_with_backtraces() {
  std::vector<Inspected> all;
  for (bool fits = false; !fits;) {
    all.reserve(static_cast<std::size_t>(counters().fibers * 9 / 8));
    const AllLocks locks(*this);
    std::size_t count = 0;
    for (const Processor& processor : processors_) count += processor.fiber_count_ - processor.pending_count_;
    fits = count <= all.capacity();
    if (!fits) continue;
    const Time time = now();
    for (const Processor& processor : processors_) {
      for (Fiber* fiber = processor.registry_.front(); fiber; fiber = List<Fiber, InRegistry>::after(*fiber)) {
        if (!fiber->is_pending()) all.push_back({fiber->snapshot(time), hold_if_parked(*fiber) ? fiber : nullptr});
      }
    }
  }
  platform::set_current_worker(platform::current_worker());  // It readies a plain thread to switch.
  for (Inspected& inspected : all) {
    if (!inspected.held) continue;
    read_frames(inspected, inspected.held->context);
    inspected.held->on_thread.store(false, std::memory_order_release);
  }

  std::map<void*, std::string> descriptions;
  std::vector<FiberInfo> fibers;
  for (const Inspected& inspected : all) {
    FiberInfo& info = fibers.emplace_back(inspected.snapshot.to_info());
    if constexpr (platform::has_threads) {
      for (std::size_t index = own_frames; index < inspected.depth; ++index) {
        std::string& description = descriptions[inspected.frames[index]];
        if (description.empty()) description = platform::describe_frame(inspected.frames[index]);
        info.backtrace.push_back(description);
      }
    }
  }
  std::ranges::sort(fibers, {}, &FiberInfo::id);
  return fibers;
}

}  // namespace detail

std::vector<FiberInfo> list_fibers(WithBacktraces /*tag*/) {
  detail::Scheduler* scheduler = detail::Scheduler::of_this_thread();
  return scheduler ? scheduler->list_fibers_with_backtraces() : std::vector<FiberInfo>();
}

std::string dump_fibers(WithBacktraces tag) { return detail::as_lines(list_fibers(tag)); }

}  // namespace polder
