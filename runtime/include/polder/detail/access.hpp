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

  template <class T, class... Arguments>
  static auto add(T& owner, Arguments&&... arguments) {
    return owner.add(std::forward<Arguments>(arguments)...);
  }
};

}  // namespace polder::detail
