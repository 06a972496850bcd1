#pragma once

#include <optional>
#include <polder/error.hpp>
#include <type_traits>
#include <utility>

namespace polder::detail {

/// Calls a function that returns nothing, a value or a `Result`, and gives a `Result`.
template <class Function, class... Arguments>
Result<ValueOf<Function, Arguments...>> invoke_to_result(Function&& function, Arguments&&... arguments) {
  if constexpr (std::is_void_v<std::invoke_result_t<Function, Arguments...>>) {
    std::forward<Function>(function)(std::forward<Arguments>(arguments)...);
    return {};
  } else {
    return std::forward<Function>(function)(std::forward<Arguments>(arguments)...);
  }
}

/// As `invoke_to_result`, for callers that want only the error.
template <class Function, class... Arguments>
Result<> invoke_for_error(Function&& function, Arguments&&... arguments) {
  POLDER_TRY(invoke_to_result(std::forward<Function>(function), std::forward<Arguments>(arguments)...));
  return {};
}

/// A borrowed `void()` callable.
class Callback {
 public:
  template <class Function>
    requires(!std::is_same_v<std::remove_const_t<Function>, Callback>)
  Callback(Function& function)
      : target_(&function), call_([](const void* target) { (*static_cast<Function*>(const_cast<void*>(target)))(); }) {}

  void operator()() const { call_(target_); }

 private:
  const void* target_;
  void (*call_)(const void*);
};

/// Gives the result of `body`, which `run` calls as a `Callback`. `run` returns an error unless that call returned.
template <class Body, class Run>
Result<ValueOf<Body&>> invoke_through(Body& body, Run run) {
  std::optional<Result<ValueOf<Body&>>> result;
  const auto keep_result = [&] { result.emplace(invoke_to_result(body)); };
  POLDER_TRY(run(Callback(keep_result)));
  return *std::move(result);
}

}  // namespace polder::detail
