#pragma once

#include <utility>

namespace polder::detail {

/// The friend of the public types that only the library may make.
struct Access {
  template <class T, class... Arguments>
  static T make(Arguments&&... arguments) {
    return T(std::forward<Arguments>(arguments)...);
  }

  template <class T, class... Arguments>
  static auto start(Arguments&&... arguments) {
    return T::start(std::forward<Arguments>(arguments)...);
  }

  template <class Group>
  static auto* empty_event(Group& group) {
    return &group.empty_;
  }

  /// The trigger as a case of `select`, or one without an event if it cannot be that.
  template <class Transfer, class Trigger>
  static Transfer hint(const Trigger& trigger) {
    if (!trigger || trigger.sources_[1].event) return {};
    const auto [event, times_set] = trigger.sources_[0];
    return {.is_hint = true,
            .is_external = trigger.is_external_,
            .times_set = times_set,
            .deadline = trigger.deadline_,
            .event = event};
  }

  template <class T, class... Arguments>
  static auto add_pending(T& owner, Arguments&&... arguments) {
    return owner.add_pending(std::forward<Arguments>(arguments)...);
  }

  template <class T, class... Arguments>
  static auto add(T& owner, Arguments&&... arguments) {
    return owner.add(std::forward<Arguments>(arguments)...);
  }
};

}  // namespace polder::detail
