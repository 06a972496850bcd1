// Sharing a thread with JavaScript's event loop.
#pragma once

#include <chrono>
#include <optional>
#include <polder/time.hpp>

namespace polder::platform {

/// JavaScript's unit of time.
using Milliseconds = std::chrono::duration<double, std::milli>;

/// Parks `main` until the host resumes it: after an event, after `timeout`, or with no timeout on the loop's
/// next turn. Call it on the thread's own stack, never on a fiber's.
void return_to_event_loop(Duration timeout);

/// For an export of a WASI component, whose frames come and go above those of `main`: starts or resumes the program.
/// Gives the `timeout` with which it has parked, or nothing once it has ended.
std::optional<Duration> run_main_aside();

}  // namespace polder::platform
