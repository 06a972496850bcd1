#pragma once

#include <atomic>
#include <list>
#include <memory>
#include <polder/event.hpp>
#include <polder/group.hpp>
#include <polder/sync.hpp>
#include <vector>

#include "support/host.hpp"
#include "websocket/frames.hpp"

namespace polder::websocket::detail {

/// A whole message as it goes on the wire, in one frame or several.
using SharedFrame = std::shared_ptr<const std::string>;

// The output of one WebSocket.
//
// A reader must never wait for a writer: if both peers did so while both were stuck sending, neither would read again.
// Nor may a broadcast wait for a member. So those two only queue their frames, and a background fiber sends them unless
// another sender comes first. A control frame leaves between any two frames, and a message between two messages.
class Sender {
 public:
  Sender(Stream& stream, bool masks, int window_bits, Duration write_timeout)
      : stream_(stream), masks_(masks), window_bits_(window_bits), write_timeout_(write_timeout) {}

  /// For the queues of a server's senders.
  [[nodiscard]] static Result<SharedFrame> frame_for_all(Opcode opcode, std::string_view data, int window_bits);

  [[nodiscard]] Result<> send(Opcode opcode, std::string_view data);
  /// After the messages that are queued.
  [[nodiscard]] Result<> send_close(std::string_view payload);
  /// Sends the messages that are queued.
  [[nodiscard]] Result<> flush();

  // These never wait.

  void queue_ping(std::string payload);
  void queue_pong(std::string payload);
  /// Gives how many bytes now wait. If that would be over `most`, or there is no memory, it ends the connection.
  std::size_t queue(const SharedFrame& frame, std::size_t most);

  /// Ends the connection.
  void drop();

  [[nodiscard]] bool masks() const { return masks_; }
  /// Zero if it does not compress.
  [[nodiscard]] int window_bits() const { return window_bits_; }
  [[nodiscard]] bool is_open() const { return is_open_; }
  /// Whether `send` has left a message in the queue.
  [[nodiscard]] bool holds_sent_messages() const { return backlog_ != 0 && support::delays_small_writes(); }
  /// Why `queue` has ended the connection, if it has.
  [[nodiscard]] Errc overrun() const { return overrun_; }

 private:
  struct Control {
    std::optional<std::string> ping;
    std::list<std::string> pongs;
  };

  Result<FrameHead> head_for(Opcode opcode, std::string_view payload, bool is_final) const;
  Result<> hold(Opcode opcode, std::string_view data);
  void announce_control();
  bool start_background();
  void send_in_background();
  Result<> send_queued();
  Result<> send_framed(std::string_view frames);
  Result<> send_fragments(Opcode opcode, std::string_view& data);
  Result<> write_several(Opcode opcode, std::string_view& data);
  Result<> send_control();
  Result<> write_frame(Opcode opcode, std::string_view payload);
  Result<> write_whole(Bytes frames);
  Result<std::size_t> write(std::span<Bytes> pieces);

  Stream& stream_;
  const bool masks_;
  const int window_bits_;
  const Duration write_timeout_;
  std::atomic<bool> is_open_ = true;
  std::atomic<Errc> overrun_{};
  std::atomic<std::size_t> backlog_ = 0;  // Of `queued_` and `taken_`.

  Mutex turn_;  // Held for a whole message. Guards the next two.
  std::vector<SharedFrame> taken_;
  std::size_t sent_of_taken_ = 0;

  Mutex wire_;  // Held for one write. Guards the next.
  bool has_sent_close_ = false;

  support::ThreadMutex notes_;  // Guards the next three.
  Control control_;
  std::vector<SharedFrame> queued_;
  bool has_background_ = false;
  polder::Event has_control_;

  Group background_;  // Last, since it borrows the rest.
};

}  // namespace polder::websocket::detail
