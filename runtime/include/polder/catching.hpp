#pragma once

#include <exception>
#include <polder/detail/invoke.hpp>
#include <polder/error.hpp>

namespace polder {

namespace detail {
/// For the exception that is being handled.
std::unexpected<Error> fail_by_exception(const char* what) noexcept;
}  // namespace detail

/// Calls a function that returns nothing, a value or a `Result`, and turns an exception that leaves it into
/// the error `exception`. Unlike `try`, it also compiles with `-fno-exceptions`.
template <class Function>
[[nodiscard]] Result<ValueOf<Function&>> catching(Function&& function) {
#ifdef __cpp_exceptions
  try {
    return detail::invoke_to_result(function);
  } catch (const std::exception& exception) {
    return detail::fail_by_exception(exception.what());
  } catch (...) {
    return detail::fail_by_exception("");
  }
#else
  return detail::invoke_to_result(function);
#endif
}

}  // namespace polder
