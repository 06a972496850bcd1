#pragma once

#include <list>
#include <polder/rate_limiter.hpp>
#include <unordered_map>

#include "http/http2/field_list.hpp"
#include "http/http2/flow.hpp"
#include "http/message/output.hpp"
#include "support/quota.hpp"

namespace polder::http::detail {

// One HTTP/2 connection, at either end. nghttp2 keeps its state and does no I/O. One fiber reads the stream
// into it, another writes what it gives, and the users of its flows meet those two under one mutex, which is
// never held across I/O. The reader also keeps the connection's time, by its stream's read deadline.
//
// Input: the connection's window is given back as data arrives, and a flow's as that is read. So a slow flow holds up
// no other, and what it buffers is bounded by its own window. A server also has a quota for the sum.
//
// Output: a writer first gets room, which is what the peer's windows would let go at once. So a flow with no window
// buffers nothing, and all of a connection's flows together buffer 128 KiB.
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

  /// Zero means the end of the flow's input.
  [[nodiscard]] Result<std::size_t> read(Flow& flow, std::span<std::byte> into);
  [[nodiscard]] bool has_input(const Flow& flow);
  [[nodiscard]] Result<> wait_for_input(Flow& flow);
  /// After the head. Leaves in `bytes` what it has not taken. A flow that gets nowhere for `timeout` is reset.
  [[nodiscard]] Result<> write(Flow& flow, Bytes& bytes, Duration timeout);
  /// As `write`. It reads each piece only once there is room for it.
  [[nodiscard]] Result<> write_file(Flow& flow, File& file, std::uint64_t offset, std::uint64_t length,
                                    Duration timeout);
  [[nodiscard]] Result<> end(Flow& flow, const Headers& trailers);
  void reset(Flow& flow, std::uint32_t code);
  [[nodiscard]] bool is_closed(const Flow& flow);
  /// Until the flow is reset, or the connection ends. A flow that ends well is neither.
  [[nodiscard]] Result<> wait_until_abandoned(Flow& flow);

 protected:
  using Held = std::unique_lock<Mutex>;

  Session(Stream& stream, const Limits& limits);
  virtual ~Session();

  [[nodiscard]] Result<> open(Side side);
  /// Carries the connection until it ends, and then fails the flows that are left.
  void run(Bytes already_read);

  // These are called with the mutex held, and must not wait.

  /// The peer has opened a flow, which may close again before `after_input`.
  virtual void on_request(const SharedFlow& /*flow*/) {}
  virtual void on_reset() {}
  virtual void after_input() {}
  virtual void on_ping_answered() {}
  /// A time that `check_by` was given may have come. It calls that again for what is still ahead. A failure ends the
  /// connection.
  virtual Result<> check_own_deadlines() { return {}; }

  // These need the mutex held.

  [[nodiscard]] const Limits& limits() const { return limits_; }
  [[nodiscard]] nghttp2_session* engine() const { return engine_; }
  [[nodiscard]] static nghttp2_data_provider provider_for(Flow& flow);
  void track(const SharedFlow& flow) { flows_.emplace(flow->id, flow); }
  void wake_writer();
  void reset_locked(Flow& flow, std::uint32_t code, Error why);
  /// A flow's user comes or goes. The idle timeout runs while there is none.
  void add_user(Flow& flow);
  void remove_user(Flow& flow);
  [[nodiscard]] std::size_t users() const { return users_; }
  void check_by(Deadline deadline);

  /// How much more the flow may put in its outbox now.
  [[nodiscard]] std::size_t room_for(const Flow& flow) const;
  void put(Flow& flow, Bytes bytes);
  /// Waits for `is_done`, or for the flow to close. Resets it if it gets nowhere for `timeout`.
  [[nodiscard]] Result<> wait_for_peer(Held& guard, Flow& flow, Duration timeout, bool (*is_done)(const Flow&));
  [[nodiscard]] bool has_several_waiting_writers() const { return waiting_for_room_.size() > 1; }

  /// Whether the peer's first SETTINGS have come.
  [[nodiscard]] bool has_peer_settings() const { return has_peer_settings_; }
  /// Of all bodies.
  [[nodiscard]] std::uint64_t bytes_sent() const { return bytes_sent_; }
  /// Why the connection can send nothing more, if so.
  [[nodiscard]] const std::optional<Error>& ended() const { return ended_ ? ended_ : write_failure_; }

  Mutex mutex;
  /// Told when the connection ends, a flow closes, or a writer stops waiting for room.
  Condition changed;
  /// Once set, the connection ends when its flows have no users and have sent all.
  bool is_winding_down = false;

 private:
  Result<> send_settings(Side side);
  Result<> read_frames(Bytes already_read);
  Result<> take_input(Bytes bytes);
  Result<> check_deadlines(const Error& timeout);
  void restart_idle_time();
  Result<> write_frames();
  Result<bool> gather_output();
  void stop_writing(const Result<>& written);
  [[nodiscard]] bool has_nothing_left() const;
  void finish(const Error& why);
  [[nodiscard]] Flow* find(std::int32_t id) const;
  void close(Flow& flow, Error why);

  // In `flow_control.cpp`, with the public calls.
  void receive(Flow& flow, Bytes bytes);
  void drop_input(Flow& flow);
  bool settle_input_quota(std::size_t part = 1);
  void show_progress(Flow& flow);
  void widen_window(Flow& flow);
  void free_wide_window(Flow& flow);
  [[nodiscard]] std::int64_t window_of(const Flow& flow) const;
  [[nodiscard]] std::int64_t connection_room() const;
  [[nodiscard]] bool must_shed(const Flow& flow) const;
  Result<std::size_t> wait_for_room(Held& guard, Flow& flow, std::size_t wanted, std::size_t held, Duration timeout);
  void grant_room();
  void return_room(Flow& flow);

  // In `events.cpp`: what nghttp2 reports.
  static void set_callbacks(nghttp2_session_callbacks* callbacks);
  template <class Handle>
  static int report(void* session, Handle handle);
  Result<std::size_t> give_data(Flow& flow, std::span<std::byte> into, std::uint32_t& flags);
  [[nodiscard]] bool is_overhead(const nghttp2_frame_hd& frame) const;
  Result<> on_frame_begun(const nghttp2_frame_hd& frame);
  void earn_credit();
  void on_fields_begun(const nghttp2_frame& frame);
  void on_field(Flow& flow, std::string_view name, std::string_view value) const;
  void on_fields_ended(Flow& flow);
  void on_data(std::int32_t id, Bytes bytes);
  void on_frame(const nghttp2_frame& frame);
  void on_frame_sent(const nghttp2_frame& frame);
  void on_closed(std::int32_t id, std::uint32_t code);

  Stream& stream_;
  const Limits limits_;
  Output output_;  // The writer's.
  nghttp2_session* engine_ = nullptr;
  std::unordered_map<std::int32_t, SharedFlow> flows_;
  std::size_t users_ = 0;
  bool has_peer_settings_ = false;
  bool wants_write_ = true;
  bool is_flushing_ = false;
  Condition writer_woken_;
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
  std::list<Flow*> waiting_for_room_;

  // Frames that move no request forward are paid for by those that did, or else by time.
  std::size_t credit_ = 0;
  std::uint64_t window_updates_due_ = 0;
  RateLimiter overhead_;
};

}  // namespace polder::http::detail
