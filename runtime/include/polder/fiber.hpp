// What a fiber can do to itself: sleep, yield, stay on its thread, and bound or defer its cancellation.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <polder/detail/access.hpp>
#include <polder/detail/invoke.hpp>
#include <polder/error.hpp>
#include <polder/time.hpp>
#include <polder/trigger.hpp>

namespace polder {

/// Parks the fiber until the deadline, never less. Fails with `cancelled`.
[[nodiscard]] Result<> sleep(Deadline until);

/// Lets the other ready fibers run. Fails with `cancelled`, so that a computing loop can stop.
[[nodiscard]] Result<> yield();

/// Whether the calling fiber has been cancelled, or an enclosing `with_timeout` has run out.
[[nodiscard]] bool is_cancelled();

/// Whether the caller is a fiber, and not a plain thread.
[[nodiscard]] bool in_fiber();

namespace detail {

class Fiber;

/// Changes what cancels the calling fiber or plain thread, for as long as it lives.
class CancelScope {
 public:
  CancelScope(Deadline deadline, bool shield);
  CancelScope(const CancelScope&) = delete;
  CancelScope& operator=(const CancelScope&) = delete;
  ~CancelScope();

  /// Whether this scope's own deadline, and nothing outside it, has cancelled the caller.
  [[nodiscard]] bool ran_out() const;
  /// If so, turns `cancelled` into `timed_out`.
  void restate(Error& error) const;

  /// Changes nothing unless the caller is the fiber that made it.
  void move_to(Deadline deadline);

  [[nodiscard]] bool is_shielded() const { return shields_ || (outer_ && outer_->is_shielded()); }
  /// `current_deadline`, for the fibers that are spawned in this scope. It is the innermost of a fiber.
  [[nodiscard]] std::shared_ptr<const std::atomic<Time>> shared_deadline();

 private:
  [[nodiscard]] Deadline combined() const {
    return shields_ ? own_deadline_ : std::min(own_deadline_, outer_deadline_);
  }
  Deadline recombine();

  Fiber* fiber_;        // Null on a plain thread.
  Deadline& deadline_;  // The fiber's or the thread's.
  CancelScope* outer_ = nullptr;
  Deadline own_deadline_;
  Deadline outer_deadline_;
  std::shared_ptr<std::atomic<Time>> shared_;
  std::uint16_t outer_heeded_ = 0;
  bool shields_;
};

/// Keeps the calling fiber on its thread, for as long as it lives.
class PinScope {
 public:
  PinScope();
  PinScope(const PinScope&) = delete;
  PinScope& operator=(const PinScope&) = delete;
  ~PinScope();

 private:
  Fiber* fiber_;  // Null if there is nothing to undo.
};

/// Sets `lacked_memory` if the watcher could not start.
Result<> run_watched(const std::function<Trigger()>& when, const std::function<Result<>()>& watch, Callback work,
                     bool& lacked_memory);

/// `work` gets a callback that cancels it, and that any thread may call until `work` returns.
Result<> run_cancellable(const std::function<void(Callback cancel)>& work);

}  // namespace detail

/// Calls `work`, and cancels whatever it waits for once the deadline has passed. Inside, waits fail
/// with `cancelled`; if `work` returns that error, the caller gets `timed_out`. Calls nest. A
/// result that `work` reaches in spite of the deadline is kept. It works on a plain thread too.
template <class Work>
[[nodiscard]] Result<ValueOf<Work>> with_timeout(Deadline deadline, Work&& work) {
  const detail::CancelScope scope(deadline, false);
  auto result = detail::invoke_to_result(std::forward<Work>(work));
  if (!result) scope.restate(result.error());
  return result;
}

/// What `with_movable_timeout` gives its work.
class Timeout {
 public:
  /// Moves the deadline either way. It has no effect from any fiber but the one that runs the work.
  void move_to(Deadline deadline) const { scope_->move_to(deadline); }

 private:
  friend struct detail::Access;

  explicit Timeout(detail::CancelScope* scope) : scope_(scope) {}

  detail::CancelScope* scope_;
};

/// As `with_timeout`, in a fiber, for work that learns only as it goes how long it may take. `work` gets a `Timeout`.
template <class Work>
[[nodiscard]] Result<ValueOf<Work, Timeout>> with_movable_timeout(Deadline deadline, Work&& work) {
  detail::CancelScope scope(deadline, false);
  auto result = detail::invoke_to_result(std::forward<Work>(work), detail::Access::make<Timeout>(&scope));
  if (!result) scope.restate(result.error());
  return result;
}

/// As the next, but the fiber for `watch` stays pending until a trigger fires, so it takes no stack meanwhile. `when`
/// makes that trigger as `work` first waits, and must not wait itself.
template <class Work>
[[nodiscard]] Result<ValueOf<Work&>> with_watcher(const std::function<Trigger()>& when,
                                                  const std::function<Result<>()>& watch, Work work) {
  bool lacked_memory = false;
  auto result = detail::invoke_through(
      work, [&](detail::Callback call) { return detail::run_watched(when, watch, call, lacked_memory); });
  if (lacked_memory && !result && result.error() == Errc::cancelled)
    result.error() = result.error().restated_as(Errc::out_of_memory);
  return result;
}

/// Calls `work`, and cancels whatever it waits for once `watch` has succeeded. The caller itself is not cancelled.
///
/// `watch` runs in a fiber of its own, which starts only when `work` first waits or yields, and is cancelled
/// and waited for when `work` returns. If there is no memory for that fiber, `work` is cancelled, and its `cancelled`
/// becomes `out_of_memory`. Calls nest 14 deep, past which they fail with `limit_reached`.
template <class Work>
[[nodiscard]] Result<ValueOf<Work&>> with_watcher(const std::function<Result<>()>& watch, Work work) {
  return with_watcher({}, watch, std::move(work));
}

/// Calls `work` out of reach of outside cancellation, which applies again afterwards. For clean-up
/// that must wait; bound it with a `with_timeout` inside.
template <class Work>
auto shielded(Work&& work) {
  const detail::CancelScope scope(Deadline::never(), true);
  return std::forward<Work>(work)();
}

/// Calls `work`, which resumes on the same thread after every wait, for code that uses thread-locals. Other fibers
/// still share that thread, and one that holds it holds `work` up. Calls nest.
template <class Work>
auto pinned(Work&& work) {
  const detail::PinScope scope;
  return std::forward<Work>(work)();
}

}  // namespace polder
