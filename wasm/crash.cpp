// What a host can learn of a crash, beyond its own backtrace. `prepare/` adds the calls to the exports.
#include "wasm/crash.hpp"

#include <array>
#include <cstdio>
#include <span>

#include "runtime/base/fatal.hpp"
#include "runtime/contract/platform.hpp"
#include "wasm/asyncify.hpp"
#include "wasm/context.hpp"

namespace {

// The stack is unwound by the time that an exception proves to be uncaught, so a build with `-g` notes its way.
std::array<unsigned, 64> trail;
std::size_t trail_size = 0;
const polder::platform::Context* thrower = nullptr;

}  // namespace

extern "C" {

POLDER_EXPORT("polder_on_throw") void polder_on_throw() {
  trail_size = 0;
  thrower = polder::platform::running_context;
}

POLDER_EXPORT("polder_on_unwind") void polder_on_unwind(unsigned frame) {
  if (trail_size < trail.size()) trail[trail_size++] = frame;
}

POLDER_EXPORT("polder_on_null_pointer") void polder_on_null_pointer() {
  polder::detail::die("a read or write through a null pointer");
}
}

const char* polder::platform::describe_crash(bool has_exception) {
  static std::array<char, sizeof(detail::FaultText) + 1 + 11 * trail.size()> text;
  std::span<char> rest = text;
  const auto skip = [&](int count) { rest = rest.subspan(static_cast<std::size_t>(count)); };
  skip(std::snprintf(rest.data(), rest.size(), "%s\n", detail::describe_crashed_fiber("").data()));
  for (const unsigned frame : std::span(trail).first(has_exception && thrower == running_context ? trail_size : 0))
    skip(std::snprintf(rest.data(), rest.size(), " %u", frame));
  return text.data();
}
