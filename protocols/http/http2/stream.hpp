#pragma once

#include <algorithm>
#include <memory>
#include <polder/byte_buffer.hpp>
#include <polder/event.hpp>
#include <polder/sync.hpp>
#include <vector>

#include "http/message/head.hpp"

namespace polder::http::detail {

/// One HTTP/2 stream. Its session's mutex guards it, but `head` is its user's once `has_head`, and `trailers`
/// once the input has ended.
struct Http2Stream {
  std::int32_t id = -1;

  std::vector<Head> interim_heads;
  Head head;
  Headers trailers;
  std::size_t fields_size = 0;
  bool has_head = false;
  bool is_oversized = false;

  ByteBuffer inbox;
  /// What is left of the buffer of a reader that waits. Input fills it before the inbox, which saves a copy.
  std::span<std::byte>* readers_room = nullptr;
  std::optional<std::uint64_t> declared_size;
  std::uint64_t received = 0;
  std::size_t uncredited = 0;  // Read, and not yet given back to the window.
  Deadline progress_due = Deadline::never();
  bool input_has_ended = false;
  bool has_wide_window = false;
  bool has_user = false;
  /// Its user has gone, so what still arrives is counted and dropped.
  std::optional<std::size_t> discarded;

  ByteBuffer outbox;
  std::uint64_t sent = 0;
  /// How much its writer waits to add to the outbox, and how much it has been told that it may.
  std::size_t room_wanted = 0;
  std::size_t room_granted = 0;
  Headers own_trailers;
  bool has_sent_head = false;
  bool output_has_ended = false;
  bool has_sent_end = false;

  /// Why it can carry nothing more. What had arrived is still read.
  std::optional<Error> closed;
  /// The peer has not acted on it, and will not.
  bool was_refused = false;

  Condition changed;
  polder::Event has_closed;
};

using SharedStream = std::shared_ptr<Http2Stream>;

}  // namespace polder::http::detail
