#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <polder/detail/access.hpp>
#include <polder/detail/event_core.hpp>
#include <polder/detail/invoke.hpp>
#include <polder/detail/list.hpp>
#include <polder/error.hpp>
#include <polder/time.hpp>
#include <polder/trigger.hpp>
#include <source_location>
#include <string_view>

namespace polder {

class Runtime;

struct FiberOptions {
  /// Shown in dumps and overflow messages. The first 64 bytes are copied.
  std::string_view name{};
  /// Rounded up to a power of two of at least 32 KiB; at most 1 GiB. Zero is the runtime's default.
  std::size_t stack_size = 0;
  /// Whether it gets its spawner's `ContextVar`s and `current_deadline`. Turn it off for a fiber that will serve
  /// others.
  bool inherits = true;
};

namespace detail {

class Fiber;
class Scheduler;
struct InGroup;

/// Whether the calling fiber has outlived its owner, by destroying it.
bool is_orphan();

/// How to place a fiber's function at the top of its stack, and run it there.
struct BodyType {
  std::size_t size;
  std::size_t alignment;
  bool has_destructor;
  void (*move_to)(void* place, void* source);
  Result<> (*run_and_destroy)(void* place);
};

struct DestroyInPlace {
  void operator()(auto* body) const { std::destroy_at(body); }
};

template <class Body>
inline constexpr BodyType body_type{
    .size = sizeof(Body),
    .alignment = alignof(Body),
    .has_destructor = !std::is_trivially_destructible_v<Body>,
    .move_to = [](void* place, void* source) { ::new (place) Body(std::move(*static_cast<Body*>(source))); },
    .run_and_destroy =
        [](void* place) {
          const std::unique_ptr<Body, DestroyInPlace> body(static_cast<Body*>(place));
          return invoke_for_error(*body);
        },
};

}  // namespace detail

/// Owns fibers, and outlasts them. The first one to fail cancels the others.
///
///     polder::Group group;
///     POLDER_TRY(group.spawn([&] { return polder::copy(client, server); }));
///     POLDER_TRY(group.spawn([&] { return polder::copy(server, client); }));
///     return group.join();
///
/// Declare a group after whatever its fibers borrow. Any fiber or thread may call its methods.
class Group {
 public:
  Group() = default;
  Group(const Group&) = delete;
  Group& operator=(const Group&) = delete;

  /// Cancels the fibers that are left and waits for them, so that an early return neither hangs nor
  /// leaves a fiber behind. To let them finish, call `join` first. One of its own fibers may destroy it, and then
  /// goes on alone.
  ~Group();

  /// Runs `body`, which may return a `Result`, in a new fiber of the caller's runtime. An uncaught
  /// exception becomes the error `exception`. Fails with `out_of_memory` or `not_in_fiber`, or with
  /// `invalid_argument` if the stack size is over the limit or `body` would fill over half of the stack.
  template <class Body>
  [[nodiscard]] Result<> spawn(Body&& body, const FiberOptions& options = {},
                               std::source_location where = std::source_location::current()) {
    auto own = std::forward<Body>(body);  // Not a parameter, which MSVC cannot over-align.
    return add(nullptr, detail::body_type<decltype(own)>, &own, options, where);
  }

  /// As `spawn`, but the fiber starts only once `trigger` has fired or it is cancelled. Until then it is _pending_: it
  /// takes about 500 bytes and no stack, and dumps and counters leave it out. If there is no memory for a stack when it
  /// should start, it tries again every 50 ms.
  template <class Body>
  [[nodiscard]] Result<> spawn_when(const Trigger& trigger, Body&& body, const FiberOptions& options = {},
                                    std::source_location where = std::source_location::current()) {
    auto own = std::forward<Body>(body);
    return add_pending(trigger, detail::body_type<decltype(own)>, &own, options, where);
  }

  /// As `spawn`, in the given runtime and from any thread. It inherits nothing. Fails with `closed` unless it is
  /// running.
  template <class Body>
  [[nodiscard]] Result<> spawn_on(Runtime& runtime, Body&& body, const FiberOptions& options = {},
                                  std::source_location where = std::source_location::current()) {
    auto own = std::forward<Body>(body);
    return add(&runtime, detail::body_type<decltype(own)>, &own, options, where);
  }

  /// Waits until no fiber is left, and returns the first error. After `cancel`, a fiber that ends
  /// with `cancelled` is no error. If the caller is cancelled, that passes to the group: `join`
  /// still waits for every fiber, and then fails with `cancelled`.
  [[nodiscard]] Result<> join();

  /// Waits until no fiber is left, and cancels none. Fails with `timed_out` or `cancelled`.
  [[nodiscard]] Result<> wait(Deadline until = Deadline::never());

  /// Cancels the group's fibers, and those that it gets later. Does not wait.
  void cancel();

  /// How many of its fibers have not ended.
  [[nodiscard]] std::size_t size() const;

 private:
  friend class detail::Fiber;
  friend struct detail::Access;
  template <class T>
  friend class Task;

  Result<> add(Runtime* runtime, const detail::BodyType& type, void* body, const FiberOptions& options,
               std::source_location where);
  Result<> add_pending(const Trigger& trigger, const detail::BodyType& type, void* body, const FiberOptions& options,
                       std::source_location where);
  Result<detail::Fiber*> create(detail::Scheduler& scheduler, const detail::Fiber* parent, bool is_pending,
                                const detail::BodyType& type, void* body, const FiberOptions& options,
                                std::source_location where);
  void remove(detail::Fiber& fiber, Result<> outcome);
  Result<> join_held();
  detail::Status wait_until_empty(const detail::WaitOptions& options);
  void forget_inherited_fibers();

  mutable detail::EventCore empty_{.is_set = true};  // Its lock guards all below.
  bool cancelled_ = false;
  bool has_inherited_holders_ = false;
  std::size_t size_ = 0;
  detail::List<detail::Fiber, detail::InGroup> fibers_;
  std::optional<Error> first_error_;
};

}  // namespace polder
