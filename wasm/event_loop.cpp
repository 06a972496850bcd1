// `main` parks as a fiber does (see `context.cpp`), but unwinds out of the module altogether. Every fiber is
// parked by then, so two unwinds never overlap. The stack pointer stays where `main` left it, which puts
// the frames of any call that JavaScript makes meanwhile safely below those of `main`.
#include "wasm/event_loop.hpp"

#include <cstddef>
#include <limits>

// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" {
__attribute__((import_module("asyncify"), import_name("start_unwind"))) void polder_start_unwind(void* buffer);
__attribute__((import_module("asyncify"), import_name("stop_unwind"))) void polder_stop_unwind();
__attribute__((import_module("asyncify"), import_name("start_rewind"))) void polder_start_rewind(void* buffer);
__attribute__((import_module("asyncify"), import_name("stop_rewind"))) void polder_stop_rewind();

void _start();  // The C library's: constructors, `main`, `exit`.
}
// NOLINTEND(bugprone-reserved-identifier)

namespace {

// Larger than any host's call stack. Pages that are never reached cost nothing.
alignas(16) std::byte saved_calls[std::size_t{4} * 1024 * 1024];  // NOLINT(*-avoid-c-arrays)

struct {
  std::byte* position;
  std::byte* end;
} buffer;

bool is_parked = false;
double wait_milliseconds = 0;

// The innermost call. It is called again to end the rewind.
[[gnu::noinline]] void park_main() {
  is_parked = !is_parked;
  if (is_parked) {
    buffer = {std::begin(saved_calls), std::end(saved_calls)};
    polder_start_unwind(&buffer);
  } else {
    polder_stop_rewind();
  }
}

}  // namespace

/// Starts or resumes the program. Returns when it parks, with how long the host may leave it so. When the
/// program ends, `exit` leaves through the host instead. Asyncify leaves a function that stops an unwind alone.
extern "C" __attribute__((export_name("polder_run"))) double polder_run() {
  if (is_parked) polder_start_rewind(&buffer);
  _start();
  polder_stop_unwind();
  return wait_milliseconds;
}

void polder::platform::return_to_event_loop(Duration timeout) {
  wait_milliseconds =
      timeout == Duration::forever() ? std::numeric_limits<double>::infinity() : Milliseconds(timeout.value()).count();
  park_main();
}
