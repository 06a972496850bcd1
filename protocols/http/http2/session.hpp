#pragma once

#include <list>
#include <polder/buffered_reader.hpp>
#include <polder/group.hpp>
#include <polder/rate_limiter.hpp>
#include <unordered_map>

#include "http/http2/field_list.hpp"
#include "http/http2/stream.hpp"
#include "http/message/output.hpp"
#include "support/quota.hpp"

namespace polder::http::detail {

// One HTTP/2 connection, at either end. nghttp2 keeps its state and does no I/O. One fiber reads the stream
// into it, another writes what it gives, and the users of its streams meet those two under one mutex, which is
// never held across I/O. The writer is pending while there is no output, and so is a server's reader while there is no
// input. The reader also keeps the connection's time, by its stream's read deadline.
//
// Input: the connection's window is given back as data arrives, and a stream's as that is read. So a slow stream holds
// up no other, and what it buffers is bounded by its own window. A server also has a quota for the sum.
//
// Output: a writer first gets room, which is what the peer's windows would let go at once. So a stream with no window
// buffers nothing, and all of a connection's streams together buffer 128 KiB.
class Session {
 public:
  enum class Side : std::uint8_t { client, server };

  struct Limits {
    std::size_t max_head_size;
    std::uint32_t max_streams;  // That the peer may open.
    Duration settings_timeout;
    Duration idle_timeout;
    Duration write_timeout;
    // A server's, which its connections share.
    support::Quota* unread_input = nullptr;
    support::Quota* waiting_output = nullptr;
  };

  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  /// Zero means the end of the stream's input.
  [[nodiscard]] Result<std::size_t> read(Http2Stream& stream, std::span<std::byte> into);
  [[nodiscard]] bool has_input(const Http2Stream& stream);
  [[nodiscard]] Result<> wait_for_input(Http2Stream& stream);
  /// After the head. Leaves in `bytes` what it has not taken. A stream that gets nowhere for `timeout` is reset.
  [[nodiscard]] Result<> write(Http2Stream& stream, Bytes& bytes, Duration timeout);
  /// As `write`. It reads each piece only once there is room for it.
  [[nodiscard]] Result<> write_file(Http2Stream& stream, File& file, std::uint64_t offset, std::uint64_t length,
                                    Duration timeout);
  [[nodiscard]] Result<> end(Http2Stream& stream, const Headers& trailers);
  void reset(Http2Stream& stream, std::uint32_t code);
  [[nodiscard]] bool is_closed(const Http2Stream& stream);
  /// Until the stream is reset, or the connection ends. A stream that ends well is neither.
  [[nodiscard]] Result<> wait_until_abandoned(Http2Stream& stream);

 protected:
  using Held = std::unique_lock<Mutex>;

  Session(Stream& transport, const Limits& limits);
  virtual ~Session();

  [[nodiscard]] Result<> open(Side side);
  /// Carries the connection until it ends, and then fails the streams that are left. It gives false if it has only
  /// paused, because `fill` gave nothing.
  bool run(Bytes already_read);
  virtual Result<std::optional<std::size_t>> fill(BufferedReader& input) { return input.fill(); }

  // These are called with the mutex held, and must not wait.

  /// The peer has opened a stream, which may close again before `after_input`.
  virtual void on_request(const SharedStream& /*stream*/) {}
  virtual void on_reset() {}
  virtual void after_input() {}
  virtual void on_ping_answered() {}
  /// A time that `check_by` was given may have come. It calls that again for what is still ahead. A failure ends the
  /// connection.
  virtual Result<> check_own_deadlines() { return {}; }

  // These need the mutex held.

  [[nodiscard]] const Limits& limits() const { return limits_; }
  [[nodiscard]] nghttp2_session* engine() const { return engine_; }
  [[nodiscard]] static nghttp2_data_provider provider_for(Http2Stream& stream);
  void track(const SharedStream& stream) { streams_.emplace(stream->id, stream); }
  void wake_writer();
  void reset_locked(Http2Stream& stream, std::uint32_t code, Error why);
  /// A stream's user comes or goes. The idle timeout runs while there is none.
  void add_user(Http2Stream& stream);
  void remove_user(Http2Stream& stream);
  [[nodiscard]] std::size_t users() const { return users_; }
  void check_by(Deadline deadline);

  /// How much more the stream may put in its outbox now.
  [[nodiscard]] std::size_t room_for(const Http2Stream& stream) const;
  void put(Http2Stream& stream, Bytes bytes);
  /// Waits for `is_done`, or for the stream to close. Resets it if it gets nowhere for `timeout`.
  [[nodiscard]] Result<> wait_for_peer(Held& guard, Http2Stream& stream, Duration timeout,
                                       bool (*is_done)(const Http2Stream&));
  [[nodiscard]] bool has_several_waiting_writers() const { return waiting_for_room_.size() > 1; }

  /// Whether the peer's first SETTINGS have come.
  [[nodiscard]] bool has_peer_settings() const { return has_peer_settings_; }
  /// Of all bodies.
  [[nodiscard]] std::uint64_t bytes_sent() const { return bytes_sent_; }
  /// Why the connection can send nothing more, if so.
  [[nodiscard]] const std::optional<Error>& ended() const { return ended_ ? ended_ : write_failure_; }

  Mutex mutex;
  /// Told when the connection ends, a stream closes, or a writer stops waiting for room.
  Condition changed;
  /// Once set, the connection ends when its streams have no users and have sent all.
  bool is_winding_down = false;

 private:
  Result<> send_settings(Side side);
  Result<> read_frames(Bytes already_read);
  Result<> take_input(Bytes bytes);
  Result<> check_deadlines(const Error& timeout);
  void restart_idle_time();
  Result<> start_writer(const Trigger& trigger);
  Result<bool> write_frames();
  Result<bool> gather_output();
  bool may_keep_output();
  void stop_writing(const Result<>& written);
  [[nodiscard]] bool has_nothing_left() const;
  void finish(const Error& why);
  [[nodiscard]] Http2Stream* find(std::int32_t id) const;
  void close(Http2Stream& stream, Error why);

  // In `flow_control.cpp`, with the public calls.
  void receive(Http2Stream& stream, Bytes bytes);
  void drop_input(Http2Stream& stream);
  bool settle_input_quota(std::size_t part = 1);
  void show_progress(Http2Stream& stream);
  [[nodiscard]] bool has_window_for_the_rest(const Http2Stream& stream) const;
  void widen_window(Http2Stream& stream);
  void free_wide_window(Http2Stream& stream);
  [[nodiscard]] std::int64_t window_of(const Http2Stream& stream) const;
  [[nodiscard]] std::int64_t connection_room() const;
  [[nodiscard]] bool must_shed(const Http2Stream& stream) const;
  Result<std::size_t> wait_for_room(Held& guard, Http2Stream& stream, std::size_t wanted, std::size_t held,
                                    Duration timeout);
  void grant_room();
  void return_room(Http2Stream& stream);

  // In `events.cpp`: what nghttp2 reports.
  static void set_callbacks(nghttp2_session_callbacks* callbacks);
  template <class Handle>
  static int report(void* session, Handle handle);
  Result<std::size_t> give_data(Http2Stream& stream, std::size_t most, std::uint32_t& flags);
  void put_data(Http2Stream& stream, std::string_view frame_header, std::size_t count);
  [[nodiscard]] bool is_overhead(const nghttp2_frame_hd& frame) const;
  Result<> on_frame_begun(const nghttp2_frame_hd& frame);
  void earn_credit();
  void on_fields_begun(const nghttp2_frame& frame);
  void on_field(Http2Stream& stream, std::string_view name, std::string_view value) const;
  void on_fields_ended(Http2Stream& stream);
  void on_data(std::int32_t id, Bytes bytes);
  void on_frame(const nghttp2_frame& frame);
  [[nodiscard]] bool is_awaited(const nghttp2_frame_hd& frame) const;
  void on_frame_sent(const nghttp2_frame& frame);
  void on_closed(std::int32_t id, std::uint32_t code);

  Stream& transport_;
  const Limits limits_;
  Output output_;  // The writer's.
  nghttp2_session* engine_ = nullptr;
  std::unordered_map<std::int32_t, SharedStream> streams_;
  std::size_t users_ = 0;
  bool has_peer_settings_ = false;
  bool wants_write_ = true;
  bool is_flushing_ = false;
  bool has_acknowledged_ = false;         // The peer's first settings.
  bool is_awaited_ = true;                // Whether the peer may be waiting for the pending output.
  Deadline send_by_ = Deadline::never();  // If it is not.
  bool has_started_ = false;
  polder::Event writer_woken_;
  std::optional<Error> ended_;
  polder::Event has_ended_;
  std::optional<Error> goaway_error_;   // The fault that either side's GOAWAY has named.
  std::optional<Error> write_failure_;  // After which the reader takes what has arrived, and then ends.

  Deadline next_check_ = Deadline::never();  // The stream's read deadline.
  Deadline ends_at_ = Deadline::never();     // Unless the peer has sent SETTINGS by then, or for a write failure.
  Deadline idle_until_ = Deadline::never();

  std::size_t unread_ = 0;  // In the inboxes.
  std::size_t wide_windows_ = 0;
  std::size_t input_quota_taken_ = 0;

  std::size_t unsent_ = 0;  // In the outboxes, or granted.
  std::uint64_t bytes_sent_ = 0;
  std::list<Http2Stream*> waiting_for_room_;

  // Frames that move no request forward are paid for by those that did, or else by time.
  std::size_t credit_ = 0;
  std::uint64_t window_updates_due_ = 0;
  RateLimiter overhead_;

  Group writer_;
};

}  // namespace polder::http::detail
