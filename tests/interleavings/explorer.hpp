// Runs the real runtime under every interleaving of its threads that has at most a few pre-emptions.
//
// The runtime is compiled with TSan's instrumentation but linked to `atomics.cpp` in place of TSan, so each
// atomic operation becomes a point at which another thread may go first. Memory is sequentially consistent
// here: this finds faults in the protocols, and TSan finds missing orderings.
#pragma once

#include <cstdint>
#include <functional>
#include <polder/time.hpp>

namespace polder::interleavings {

/// Runs `scenario` once for each interleaving, and returns how many there were. If every thread waits
/// and no deadline is left, a wake-up was lost: it prints the schedule and ends the program.
std::uint64_t explore(unsigned most_preemptions, const std::function<void()>& scenario);

/// Runs it with no pre-emption, and the threads in turn.
void run_once(const std::function<void()>& scenario);

inline constexpr std::size_t most_threads = 72;
std::size_t this_thread();

/// How many atomic operations have changed memory.
inline std::uint64_t writes = 0;

/// Lets another thread go first.
void step();

/// Blocks the calling thread, and gives `is_met()`. The clock moves only when all threads are blocked.
bool block_until(const std::function<bool()>& is_met, Time deadline = Time::max());

/// The next `Thread::start` succeeds, but its thread never runs.
void skip_next_thread();

}  // namespace polder::interleavings
