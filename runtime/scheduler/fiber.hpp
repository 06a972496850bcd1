#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <polder/context.hpp>
#include <polder/detail/short_name.hpp>
#include <polder/group.hpp>
#include <polder/inspect.hpp>
#include <source_location>
#include <string_view>

#include "runtime/contract/platform.hpp"
#include "runtime/scheduler/stack_pool.hpp"
#include "runtime/scheduler/timer_heap.hpp"
#include "runtime/scheduler/wait.hpp"

namespace polder::detail {

class CancelScope;
class Processor;
class Scheduler;
class Watcher;
struct InRegistry;
struct LocalSlot;

/// A `FiberInfo` that can be taken under a spin lock, since it allocates nothing.
struct FiberSnapshot {
  [[nodiscard]] FiberInfo to_info() const;

  FiberInfo nameless;
  ShortName name{};
  ShortName span{};
};

/// A fiber's record. It sits at the top of the fiber's stack with its name and its function, so that
/// spawning allocates nothing and an idle fiber touches one page.
///
/// One from `spawn_when` has all three on the heap. It is _pending_ until a worker picks it, and gives it a stack.
class Fiber final : public Waiter, public Link<InGroup>, public Link<InRegistry> {
 public:
  /// Builds a fiber that has not been scheduled yet.
  static Result<Fiber*> create(Scheduler& scheduler, Group& group, bool is_pending, const BodyType& type, void* body,
                               const FiberOptions& options, std::source_location where);

  /// Frees the record of a fiber that has ended, and gives its stack.
  Stack destroy();

  // In `pending_fiber.cpp`:

  /// Arms a pending fiber that nobody has queued. Once this returns, it may have ended.
  void wait_for(const Trigger& trigger, Worker& caller);
  /// For the worker that has picked a pending fiber. Gives whether it can run now. If not, it waits again or has ended.
  bool try_to_start(Worker& picker);

  [[nodiscard]] bool is_pending() const { return stack_.empty(); }
  /// With the lock of its `home` held.
  void set_stack(Stack stack) { stack_ = stack; }

  [[nodiscard]] Scheduler& scheduler() const { return scheduler_; }
  [[nodiscard]] const Group* group() const { return group_; }
  [[nodiscard]] std::string_view name() const { return name_; }
  [[nodiscard]] std::source_location spawned_at() const { return spawned_at_; }
  /// Of its latest wait.
  [[nodiscard]] WaitKind wait_kind() const { return wait_kind_.load(std::memory_order_relaxed); }
  [[nodiscard]] std::size_t stack_size() const { return stack_.size(); }

  // For the fiber itself:

  [[nodiscard]] bool is_cancelled() const { return is_cancelled_by(heeded) || scope_deadline.has_passed(); }

  /// Charges `cost` to the budget, and lets the others run if that is used up. See `detail::checkpoint`.
  Status checkpoint(int cost = 1) {
    budget -= cost;
    if (budget < 0) [[unlikely]] {
      give_way();
    }
    if (is_cancelled()) [[unlikely]] {
      return Errc::cancelled;
    }
    return {};
  }

  void describe_wait(const WaitOptions& options, Time now) {
    const bool has_deadline =
        options.deadline != Deadline::never() || (options.cancellable && scope_deadline != Deadline::never());
    rank_ = options.kind >= WaitKind::sleep ? Rank::urgent : Rank::ordinary;
    wait_kind_.store(options.kind, std::memory_order_relaxed);
    wait_has_deadline_.store(has_deadline, std::memory_order_relaxed);
    waiting_since_.store(now, std::memory_order_relaxed);
  }

  void destroy_locals();

  /// Gives the name of the `Span` that it was in until now.
  ShortName enter_span(const ShortName& name) {
    const std::lock_guard guard(span_lock_);
    const ShortName outer = span_.value_or(ShortName());
    span_ = name;
    return outer;
  }

  /// Its group goes on as if it had ended. For a fiber that destroys that group, or ends the program.
  void leave_group();

  // With many fibers, one's memory has left the cache by the time that it is needed, and waiting for it
  // is most of what a request costs in user space. These ask for it a little earlier, which saves a tenth of a spawn
  // or a sleep.

  static void prefetch_record(const void* record) { prefetch(record, sizeof(Fiber)); }

  /// For a queued fiber. The frames nearest the switch, which in a simple handler include its buffer.
  void prefetch_frames() const {
    if (on_thread.load(std::memory_order_acquire) || is_pending()) return;
    const std::byte* start = platform::saved_stack_pointer(context) - 4 * cache_line;
    prefetch(start, std::min(static_cast<std::size_t>(stack_.data() + stack_.size() - start), 22 * cache_line));
  }

  /// For a queued fiber.
  [[nodiscard]] bool is_new_child_of(const Fiber& parent) const { return !worker && parent_id == parent.id; }

  // For any thread that holds the lock of the fiber's `home`:

  [[nodiscard]] FiberSnapshot snapshot(Time now) const;
  /// Whether it is parked, and only another fiber or thread could change that.
  [[nodiscard]] bool needs_a_waker() const;

  platform::Context context;

  /// True from when a worker picks the fiber until `context` has been saved again. A fiber can be woken
  /// within that time, and whoever picks it next must then wait. This is cheaper than handing the wake-up
  /// over after the switch, which takes one more atomic read-modify-write for every park.
  std::atomic<bool> on_thread{false};

  /// Set by whoever has switched to a parked fiber only to see its frames. The fiber calls it, and that switches back.
  const Callback* inspection = nullptr;

  /// Set while it is armed for a wait in a system call. See `begin_kernel_wait`.
  const Callback* interrupt = nullptr;

  // Only the fiber, or the worker that is about to run it, touches these.
  std::uint16_t heeded = by_owner;  // The `Reasons` that are not shielded off.
  bool has_joined = false;
  int budget = 0;
  Watcher* watcher = nullptr;  // Of the innermost `with_watcher`.
  Worker* worker = nullptr;
  Worker* pinned_to = nullptr;
  Deadline scope_deadline = Deadline::never();  // The earliest of the enclosing `with_timeout`s.
  CancelScope* scope = nullptr;                 // The innermost.
  Timer timer{*this};
  List<LocalSlot, Fiber> locals;
  Inheritance inheritance;

  // Fixed before it first runs.
  Processor* home = nullptr;  // Whose registry lists it.
  std::uint64_t id = 0;
  std::uint64_t parent_id = 0;

 private:
  /// The start of a record's block on the heap.
  struct Pending {
    std::size_t stack_size;
    bool has_destructor;
    std::array<EventCore*, 2> events{};
    std::array<WaitNode, 2> nodes{};
  };

  Fiber(Scheduler& scheduler, Group& group, std::source_location where)
      : Waiter(true), scheduler_(scheduler), group_(&group), spawned_at_(where) {}
  ~Fiber() = default;

  static constexpr std::size_t cache_line = 64;

  static void prefetch(const void* start, std::size_t size) {
    for (std::size_t offset = 0; offset < size; offset += cache_line)
      platform::prefetch(static_cast<const std::byte*>(start) + offset);
  }

  static platform::Context& run(void* self);
  void give_way();
  void wait_for(const Trigger& trigger, Worker& caller, Reasons ends_wait);

  // Dumps read these from other threads.
  std::atomic<WaitKind> wait_kind_{WaitKind::sleep};
  std::atomic<bool> wait_has_deadline_{false};
  std::atomic<Time> waiting_since_{};

  Scheduler& scheduler_;
  Group* group_;  // Null once it has left.
  Stack stack_;
  Pending* block_ = nullptr;
  Result<> (*run_body_)(void*) = nullptr;
  void* body_ = nullptr;
  std::string_view name_;
  std::source_location spawned_at_;
  mutable SpinLock span_lock_;  // Guards the next.
  std::optional<ShortName> span_;
};

}  // namespace polder::detail
