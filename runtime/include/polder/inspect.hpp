// A view inside a running runtime.
#pragma once

#include <cstdint>
#include <polder/time.hpp>
#include <source_location>
#include <string>
#include <string_view>
#include <vector>

namespace polder {

/// Totals since the runtime started, except where a field says "now".
struct Counters {
  std::uint64_t fibers = 0;   ///< Alive now.
  std::uint64_t ready = 0;    ///< Waiting for a worker now.
  std::uint64_t threads = 0;  ///< Now: workers, the monitor, and threads in `blocking` calls.
  std::uint64_t processors = 0;
  std::uint64_t spawned = 0;
  std::uint64_t switches = 0;  ///< Times that a fiber was given a thread.
  std::uint64_t io_parks = 0;  ///< Times that a fiber parked on I/O.
  std::uint64_t polls = 0;
  std::uint64_t events = 0;  ///< Fibers that polls woke.
  std::uint64_t steals = 0;
  std::uint64_t stalls = 0;  ///< Times that a fiber held its thread past `stall_limit`.
};

struct FiberInfo {
  std::uint64_t id = 0;
  std::string name;
  std::source_location spawned_at;
  /// `running`, `ready`, or what it waits for: `read`, `sleep`, `channel receive` and so on.
  std::string_view state;
  /// How long it has waited, or in a stall report how long it has held its thread.
  Clock::duration elapsed{};
  /// The calls that it is parked in, innermost first, if they were asked for.
  std::vector<std::string> backtrace{};
  /// The first 64 bytes of the innermost `Span` that it is in, such as the route of its request.
  std::string span{};

  /// One line, such as `fiber 7 "session" (chat.cpp:40): read for 12 ms`.
  [[nodiscard]] std::string to_string() const;
};

/// The counters of the caller's runtime, or zeros outside one. `on_stall` and `blocking` calls are inside. The cost
/// does not grow with load.
[[nodiscard]] Counters counters();

/// Whether the caller runs in a `Simulation`, where the machine's own settings should not count.
[[nodiscard]] bool is_simulated();

/// Every fiber of the caller's runtime, by id. Holds up each processor while it reads its fibers.
[[nodiscard]] std::vector<FiberInfo> list_fibers();

/// `list_fibers` as text, a line each.
[[nodiscard]] std::string dump_fibers();

struct WithBacktraces {};
inline constexpr WithBacktraces with_backtraces;

/// The same with the innermost 32 calls of each parked fiber, as `function (file+offset)`. A fiber that wakes meanwhile
/// holds up its worker until it has been read. Windows and stripped programs give no names, and wasm no calls.
[[nodiscard]] std::vector<FiberInfo> list_fibers(WithBacktraces /*tag*/);
[[nodiscard]] std::string dump_fibers(WithBacktraces /*tag*/);

}  // namespace polder
