#pragma once

#include <exception>
#include <polder/error.hpp>
#include <string>

namespace polder::support {

/// Calls the program's own code, and turns an exception into an error.
template <class Call>
Result<> catching(Call call) {
#ifdef __cpp_exceptions
  try {
    return call();
  } catch (const std::exception& exception) {
    return fail(Errc::exception, std::string("uncaught exception: ") + exception.what());
  } catch (...) {
    return fail(Errc::exception);
  }
#else
  return call();
#endif
}

}  // namespace polder::support
