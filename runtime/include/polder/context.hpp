// What follows a piece of work into the fibers that it spawns, and into `blocking` and `cooperative`.
#pragma once

#include <atomic>
#include <memory>
#include <polder/time.hpp>
#include <utility>

namespace polder {

namespace detail {

/// A variable's value, in front of the bindings that were in force when it was made.
struct Binding {
  std::shared_ptr<const Binding> outer;
  std::shared_ptr<const void> variable;
  const void* value = nullptr;
};

/// What a fiber, or a thread in a `blocking` call, has from those that it works for.
struct Inheritance {
  std::shared_ptr<const Binding> bindings;
  std::shared_ptr<const std::atomic<Time>> deadline;
};

/// Puts a binding in force for the calling fiber or thread, for as long as it lives.
class BindingScope {
 public:
  explicit BindingScope(std::shared_ptr<Binding> binding);
  BindingScope(const BindingScope&) = delete;
  BindingScope& operator=(const BindingScope&) = delete;
  ~BindingScope();

 private:
  Inheritance first_;  // For a plain thread that had none.
  Inheritance* own_;
};

const void* find_binding(const void* variable);

}  // namespace detail

/// A value that follows the work, such as a user or a trace id. Copies are the same variable.
template <class T>
class ContextVar {
 public:
  ContextVar() = default;
  ContextVar(const ContextVar&) = default;
  ContextVar& operator=(const ContextVar&) = default;
  ~ContextVar() = default;

  /// Calls `work`, during which `get` gives `value`. Fibers that `work` spawns keep it until they end, and so may read
  /// it in parallel. Calls nest. It works on a plain thread too.
  template <class Work>
  auto with(T value, Work&& work) const {
    auto holder = std::make_shared<Holder>(identity_, std::move(value));
    const detail::BindingScope scope(std::move(holder));
    return std::forward<Work>(work)();
  }

  /// The value of the innermost `with`, or null.
  [[nodiscard]] const T* get() const { return static_cast<const T*>(detail::find_binding(identity_.get())); }

 private:
  struct Holder : detail::Binding {
    Holder(std::shared_ptr<const void> identity, T given)
        : Binding{nullptr, std::move(identity), &held}, held(std::move(given)) {}

    T held;
  };

  std::shared_ptr<const void> identity_ = std::make_shared<char>();
};

/// When the earliest of the enclosing `with_timeout`s runs out, or `never()`. The one that a fiber was spawned in, or a
/// `blocking` call made in, counts too while it lasts. `shielded` hides those outside it.
[[nodiscard]] Deadline current_deadline();

/// How long that is from now: zero once it has passed, or `forever()`.
[[nodiscard]] Duration time_left();

}  // namespace polder
