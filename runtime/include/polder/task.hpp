#pragma once

#include <memory>
#include <optional>
#include <polder/allocating.hpp>
#include <polder/detail/access.hpp>
#include <polder/detail/channel_core.hpp>
#include <polder/group.hpp>

namespace polder {

/// Owns one fiber and its result. Destroying it cancels the fiber and waits for it.
template <class T = void>
class Task {
 public:
  /// Waits for the fiber and hands over its result, once. If the caller is cancelled, so is the
  /// fiber; `join` still waits, and returns whatever the fiber made of that. Works on any thread.
  [[nodiscard]] Result<T> join() {
    State& state = *state_;
    const detail::LockHold hold(state.group.empty_.lock);  // Another fiber may destroy the task meanwhile.
    Result<> ended = state.group.join_held();
    if (!state.result) {
      return ended ? fail(Errc::invalid_argument, "join: this task's result was already taken")
                   : fail(std::move(ended).error());
    }
    Result<T> result = *std::move(state.result);
    state.result.reset();
    return result;
  }

  /// Waits until the fiber has ended, and leaves it running on `timed_out` or `cancelled`.
  [[nodiscard]] Result<> wait(Deadline until = Deadline::never()) { return state_->group.wait(until); }

  /// A case for `select`, which is taken once the fiber has ended. `handler` gets what `join` gives.
  template <class Handler>
  auto on_done(Handler handler) {
    return DoneCase<Handler>{this, std::move(handler)};
  }

  /// Cancels the fiber. Does not wait.
  void cancel() { state_->group.cancel(); }

  [[nodiscard]] bool is_done() const { return state_->group.size() == 0; }

 private:
  friend struct detail::Access;

  struct State {
    std::optional<Result<T>> result;
    Group group;
  };

  template <class Handler>
  struct DoneCase {
    Task* task;
    Handler handler;

    detail::Transfer describe() { return {.event = detail::Access::empty_event(task->state_->group)}; }
    Result<> handle(bool /*served*/) { return detail::invoke_for_error(handler, task->join()); }
  };

  Task() = default;

  /// Without a `runtime`, the fiber joins the caller's.
  template <class Body>
  static Result<Task> start(Runtime* runtime, Body&& body, const FiberOptions& options, std::source_location where) {
    auto own = std::forward<Body>(body);
    return allocating([&] { return start_or_throw(runtime, own, options, where); });
  }

  template <class Body>
  static Result<Task> start_or_throw(Runtime* runtime, Body& body, const FiberOptions& options,
                                     std::source_location where) {
    Task task;
    auto keep_result = [&result = task.state_->result, body = std::move(body)]() mutable {
      auto outcome = detail::invoke_to_result(body);
      if (!detail::is_orphan()) result.emplace(std::move(outcome));
    };
    Group& group = task.state_->group;
    POLDER_TRY(runtime ? group.spawn_on(*runtime, std::move(keep_result), options, where)
                       : group.spawn(std::move(keep_result), options, where));
    return task;
  }

  std::unique_ptr<State> state_ = std::make_unique<State>();
};

/// The task that runs a `Body`.
template <class Body>
using TaskFor = Task<ValueOf<std::decay_t<Body>&>>;

/// Runs `body` in a new fiber. It may return nothing, a value or a `Result`.
/// Fails as `Group::spawn` does: with `out_of_memory`, `not_in_fiber` or `invalid_argument`.
template <class Body>
[[nodiscard]] Result<TaskFor<Body>> spawn(Body&& body, const FiberOptions& options = {},
                                          std::source_location where = std::source_location::current()) {
  return detail::Access::start<TaskFor<Body>>(nullptr, std::forward<Body>(body), options, where);
}

}  // namespace polder
