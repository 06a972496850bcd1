#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <polder/stream.hpp>
#include <string>

#include "http/message/held_output.hpp"

namespace polder::http::detail {

/// Whether the error says only that the peer has hung up.
[[nodiscard]] inline bool shows_hang_up(const Error& error) {
  return error == Errc::connection_reset || error == Errc::broken_pipe || error == Errc::connection_aborted ||
         error == Errc::not_connected;
}

/// Without `TCP_NODELAY`, a message whose last write is smaller could wait for the peer's delayed acknowledgement. This
/// is more than a segment, even on loopback.
inline constexpr std::size_t whole_piece = std::size_t{64} * 1024;

/// How much of a body to copy next, when `left` remains. The odd part goes first, with the head.
[[nodiscard]] inline std::size_t next_piece_of(std::uint64_t left) {
  return static_cast<std::size_t>(left == 0 ? 0 : (left - 1) % whole_piece + 1);
}

/// Gathers a connection's small writes into one. A write fails once the peer has taken nothing for a whole
/// timeout. After a failure the message is broken, so every later write fails too. Only a cancelled `flush`
/// loses nothing.
class Output {
 public:
  /// What is gathered goes out once it is this large.
  static constexpr std::size_t usual_batch_size = std::size_t{16} * 1024;

  Output(Stream& stream, Duration timeout) : stream_(stream), timeout_(timeout) {}

  void set_timeout(Duration timeout) { timeout_ = timeout; }

  /// Starts another message, after a `flush`.
  void restart();

  /// What has not gone out yet. Append to it freely.
  [[nodiscard]] std::string& pending() { return pending_; }
  /// Whether part of this message may have left, after which it cannot be taken back.
  [[nodiscard]] bool is_committed() const { return is_committed_; }
  /// Whether the stream has taken any of it.
  [[nodiscard]] bool has_sent() const { return has_sent_; }
  [[nodiscard]] bool has_failed() const { return failure_.has_value(); }

  [[nodiscard]] Result<> write(Bytes bytes);
  /// Writes nothing for no bytes, since an empty chunk ends a body.
  [[nodiscard]] Result<> write_chunk(Bytes bytes);
  [[nodiscard]] Result<> write_file(File& file, std::uint64_t offset, std::uint64_t length);
  [[nodiscard]] Result<> flush();
  /// As `flush`, but the bytes may wait for the next ones, until this fiber waits. See `HeldOutput`.
  [[nodiscard]] Result<> hold();
  /// The last chance for those, even in a cancelled fiber.
  void send_held();

  /// Before the message is committed: sends its first byte, which whatever replaces it must share.
  [[nodiscard]] Result<> send_first_byte(char byte);
  /// Before the message is committed: sends a whole one ahead of it.
  [[nodiscard]] Result<> send_ahead(std::string_view message);

  std::size_t batch_size = usual_batch_size;

 private:
  Result<> send_with(Bytes tail);
  Result<> send_all_but_a_piece(Bytes tail);
  bool try_to_hold();
  Result<> flush_held();
  template <class Attempt>
  Result<> persist(Attempt attempt);

  Stream& stream_;
  Duration timeout_;
  std::string pending_;
  std::size_t sent_of_pending_ = 0;
  bool is_committed_ = false;
  bool has_sent_ = false;
  bool was_interrupted_ = false;  // TLS may still hold the tail of what it took, and sends that with any write.
  std::optional<Error> failure_;
  std::unique_ptr<HeldOutput> held_;  // Its bytes come before all others.
};

}  // namespace polder::http::detail
