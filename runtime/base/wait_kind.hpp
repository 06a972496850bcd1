#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace polder::detail {

/// What a fiber waits for.
enum class WaitKind : std::uint8_t {
  // Only another fiber or thread can end these.
  channel_send,
  channel_receive,
  select,
  mutex,
  semaphore,
  condition,
  event,
  join,
  stream_turn,
  memory_stream,
  sleep,
  // These, from `blocking_call` on, wait for the outside world.
  blocking_call,
  name_lookup,
  read,
  write,
  hang_up,
  select_on_streams,
};

inline std::string_view name_of(WaitKind kind) {
  static constexpr auto names =
      std::to_array<std::string_view>({"channel send", "channel receive", "select", "mutex", "semaphore", "condition",
                                       "event", "join", "a turn on a stream", "memory stream", "sleep", "blocking call",
                                       "name lookup", "read", "write", "hang-up", "select"});
  return names[static_cast<std::size_t>(kind)];
}

}  // namespace polder::detail
