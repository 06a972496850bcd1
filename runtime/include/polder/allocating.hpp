#pragma once

#include <new>
#include <polder/detail/invoke.hpp>

namespace polder {

/// Calls a function that returns nothing, a value or a `Result`, and fails with `out_of_memory` if it throws
/// `std::bad_alloc`. Polder's own calls go through here, so the code below them needs only to be safe to unwind.
template <class Function>
[[nodiscard]] inline Result<ValueOf<Function&>> allocating(Function&& function) {
#ifdef __cpp_exceptions
  try {
    return detail::invoke_to_result(function);
  } catch (const std::bad_alloc&) {
    return fail(Errc::out_of_memory);
  }
#else
  return detail::invoke_to_result(function);
#endif
}

}  // namespace polder
