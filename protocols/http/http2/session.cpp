#include "http/http2/session.hpp"

#include <polder/fiber.hpp>

#include "support/guarded.hpp"
#include "support/host.hpp"

namespace polder::http::detail {

namespace {

// Above what the outboxes hold, so that no write is only the last few bytes of a body.
constexpr std::size_t largest_batch = std::size_t{160} * 1024;

constexpr std::int32_t connection_window = 1 << 24;

constexpr double overhead_per_second = 100;
constexpr std::size_t overhead_burst = 1000;
constexpr std::size_t most_queued_frames = 10'000;

constexpr std::size_t largest_field_block = std::size_t{1} << 20U;
constexpr std::size_t most_continuations = 1024;
constexpr std::chrono::seconds goaway_timeout(2);
constexpr std::chrono::milliseconds time_for_last_input(100);

constexpr std::chrono::milliseconds longest_wait_for_more(100);

// How many streams past the limit are refused one by one, before nghttp2 ends the connection.
constexpr std::uint32_t spare_streams = 128;

std::uint32_t as_setting(std::uint64_t value) {
  return static_cast<std::uint32_t>(std::min<std::uint64_t>(value, UINT32_MAX));
}

}  // namespace

Session::Session(Stream& transport, const Limits& limits)
    : transport_(transport),
      limits_(limits),
      output_(transport, limits.write_timeout),
      overhead_(overhead_per_second, overhead_burst) {}

Session::~Session() {
  writer_.cancel();
  static_cast<void>(writer_.join());
  nghttp2_session_del(engine_);
  if (input_quota_taken_ != 0) limits_.unread_input->give_back(input_quota_taken_);
}

Result<> Session::open(Side side) {
  nghttp2_session_callbacks* callbacks = nullptr;
  nghttp2_option* options = nullptr;
  if (nghttp2_session_callbacks_new(&callbacks) == 0 && nghttp2_option_new(&options) == 0) {
    set_callbacks(callbacks);
    nghttp2_option_set_no_auto_window_update(options, 1);
#if NGHTTP2_VERSION_NUM >= 0x014300
    // Past its own limit nghttp2 only stops listening, and tells nobody. So ours must come first.
    nghttp2_option_set_glitch_rate_limit(options, 100 * overhead_burst, 10 * overhead_burst);
#endif
    nghttp2_option_set_max_continuations(options, most_continuations);
    nghttp2_option_set_max_send_header_block_length(options, largest_field_block);
    nghttp2_option_set_no_rfc9113_leading_and_trailing_ws_validation(options, side == Side::client ? 1 : 0);
    (side == Side::client ? nghttp2_session_client_new2 : nghttp2_session_server_new2)(&engine_, callbacks, this,
                                                                                       options);
  }
  nghttp2_option_del(options);
  nghttp2_session_callbacks_del(callbacks);

  if (!engine_) return fail(Errc::out_of_memory);
  POLDER_TRY(send_settings(side));
  if (nghttp2_session_set_local_window_size(engine_, NGHTTP2_FLAG_NONE, 0, connection_window) != 0)
    return fail(Errc::out_of_memory);
  ends_at_ = limits_.settings_timeout;
  check_by(ends_at_);
  return {};
}

Result<> Session::send_settings(Side side) {
  const std::array<nghttp2_settings_entry, 2> settings{{
      {NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE, as_setting(limits_.max_head_size)},
      side == Side::client ? nghttp2_settings_entry{NGHTTP2_SETTINGS_ENABLE_PUSH, 0}
                           : nghttp2_settings_entry{NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS,
                                                    as_setting(std::uint64_t{limits_.max_streams} + spare_streams)},
  }};
  if (nghttp2_submit_settings(engine_, NGHTTP2_FLAG_NONE, settings.data(), settings.size()) != 0)
    return fail(Errc::out_of_memory);
  if (side == Side::client) return {};

  // A stream past the limit is only that stream's fault (RFC 9113, 5.1.2), but nghttp2 ends the connection for it. So
  // nghttp2 has been given a higher limit, and the frame's last value is changed to the true one.
  const std::uint8_t* frame = nullptr;
  const auto size = nghttp2_session_mem_send(engine_, &frame);
  if (size <= 0) return fail(Errc::out_of_memory);
  output_.pending().assign(reinterpret_cast<const char*>(frame), static_cast<std::size_t>(size) - 4);
  for (const unsigned shift : {24U, 16U, 8U, 0U}) output_.pending() += static_cast<char>(limits_.max_streams >> shift);
  return {};
}

bool Session::run(Bytes already_read) {
  Result<> read = std::exchange(has_started_, true) ? Result<>() : start_writer({});
  if (read) read = support::guarded([&] { return read_frames(already_read); });
  if (read) return false;
  {
    const std::lock_guard guard(mutex);
    nghttp2_session_terminate_session(engine_, read.error() == Errc::protocol_error  ? NGHTTP2_PROTOCOL_ERROR
                                               : read.error() == Errc::limit_reached ? NGHTTP2_ENHANCE_YOUR_CALM
                                                                                     : NGHTTP2_NO_ERROR);
    finish(read.error());
  }
  static_cast<void>(with_timeout(goaway_timeout, [this] { return writer_.join(); }));
  return true;
}

void Session::finish(const Error& why) {
  if (ended_) return;
  ended_ = goaway_error_.value_or(why);
  // Else a stream's user would take it for its own cancellation or deadline.
  if (ended_ == Errc::cancelled) ended_ = Error(Errc::connection_aborted, "the connection was shut down");
  if (ended_ == Errc::timed_out) ended_ = Error(Errc::connection_aborted, "the connection has timed out");
  has_ended_.set();
  changed.notify_all();
  for (const auto& [id, stream] : streams_) {
    stream->was_refused |= !stream->has_sent_head;
    close(*stream, *ended_);
  }
  wake_writer();
}

// It succeeds only to pause.
Result<> Session::read_frames(Bytes already_read) {
  if (!already_read.empty()) POLDER_TRY(take_input(already_read));
  for (BufferedReader input(transport_);; input.consume(SIZE_MAX)) {
    const Result<std::optional<std::size_t>> count = fill(input);
    if (!count) {
      POLDER_TRY(count.error() == Errc::timed_out ? check_deadlines(count.error()) : fail(count.error()));
      continue;
    }
    if (!*count) return {};
    if (**count == 0) return fail(Errc::unexpected_end, "the peer has closed the connection");
    POLDER_TRY(take_input(input.buffered()));
  }
}

// A deadline that moves later leaves the stream's as it is, so a busy connection seldom sets that.
void Session::check_by(Deadline deadline) {
  if (deadline >= next_check_) return;
  next_check_ = deadline;
  transport_.set_read_deadline(deadline);
}

Result<> Session::check_deadlines(const Error& timeout) {
  const std::lock_guard guard(mutex);
  if (ended_ || ends_at_.has_passed() || !next_check_.has_passed()) return fail(ended().value_or(timeout));
  next_check_ = Deadline::never();
  transport_.set_read_deadline(next_check_);
  check_by(ends_at_);
  if (users_ == 0) {
    if (is_flushing_) restart_idle_time();  // The write timeout is for that.
    if (idle_until_.has_passed()) return fail(timeout);
    check_by(idle_until_);
  }
  return check_own_deadlines();
}

void Session::restart_idle_time() {
  idle_until_ = limits_.idle_timeout;
  check_by(idle_until_);
}

Result<> Session::take_input(Bytes bytes) {
  const std::lock_guard guard(mutex);
  const auto taken =
      nghttp2_session_mem_recv(engine_, reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size());
  after_input();
  grant_room();
  if (nghttp2_session_want_write(engine_) != 0 || has_nothing_left()) wake_writer();
  if (goaway_error_ == Errc::limit_reached) return fail(*goaway_error_);
  if (nghttp2_session_get_outbound_queue_size(engine_) > most_queued_frames + std::size_t{4} * streams_.size())
    return fail(Errc::limit_reached, "the peer asks for more than it reads");
  if (taken == NGHTTP2_ERR_NOMEM || taken == NGHTTP2_ERR_CALLBACK_FAILURE) return fail(Errc::out_of_memory);
  if (taken < 0) return fail(Errc::protocol_error, std::string("HTTP/2: ") + nghttp2_strerror(static_cast<int>(taken)));
  return {};
}

void Session::wake_writer() {
  if (!std::exchange(wants_write_, true)) writer_woken_.set();
}

bool Session::has_nothing_left() const {
  if (ended_ || nghttp2_session_want_read(engine_) == 0) return true;
  return is_winding_down && users_ == 0 &&
         std::ranges::all_of(streams_, [](const auto& entry) { return entry.second->has_sent_end; });
}

// Says whether there may be more to send later.
Result<bool> Session::gather_output() {
  const std::lock_guard guard(mutex);
  // A request that has been told that it never left must not leave now.
  if (ended_ && nghttp2_session_terminate_session(engine_, NGHTTP2_INTERNAL_ERROR) != 0)
    return fail(Errc::out_of_memory);
  while (output_.pending().size() < largest_batch) {
    const std::uint8_t* frame = nullptr;
    const auto size = nghttp2_session_mem_send(engine_, &frame);
    if (size < 0) return fail(Errc::out_of_memory);
    wants_write_ = size != 0;
    if (!wants_write_) break;
    output_.pending().append(reinterpret_cast<const char*>(frame), static_cast<std::size_t>(size));
  }
  grant_room();
  is_flushing_ = true;
  return wants_write_ || !has_nothing_left();
}

Result<> Session::start_writer(const Trigger& trigger) {
  const auto write = [this] {
    const Result<bool> is_over = support::guarded([this] { return write_frames(); });
    if (is_over.value_or(true)) stop_writing(is_over ? Result<>() : fail(is_over.error()));
  };
  return writer_.spawn_when(trigger, write, {.name = "http2 writer", .inherits = false});
}

// The peer sends nothing in answer to some frames. Without `TCP_NODELAY`, the next write would then wait for its
// delayed acknowledgement. So those frames wait a moment for others.
bool Session::may_keep_output() {
  if (output_.pending().empty() || !support::delays_small_writes()) return false;
  const std::lock_guard guard(mutex);
  send_by_ = std::min(send_by_, Deadline(longest_wait_for_more));
  if (!is_awaited_ && !send_by_.has_passed()) return true;
  is_awaited_ = false;
  send_by_ = Deadline::never();
  return false;
}

// Gives false if it has left the rest to a pending fiber.
Result<bool> Session::write_frames() {
  for (;;) {
    POLDER_TRY(yield());  // The other streams that are ready add their part, and one write takes it all.
    POLDER_TRY_ASSIGN(const bool goes_on, gather_output());
    if (!goes_on || !may_keep_output()) POLDER_TRY(output_.flush());
    if (!goes_on) return true;
    const std::lock_guard guard(mutex);
    is_flushing_ = false;
    if (wants_write_) continue;
    if (users_ == 0 && output_.pending().empty()) output_.restart();
    writer_woken_.reset();
    POLDER_TRY(start_writer(writer_woken_.when_set() | Trigger(send_by_)));
    return false;
  }
}

void Session::stop_writing(const Result<>& written) {
  const std::lock_guard guard(mutex);
  if (!written && shows_hang_up(written.error()) && !ended_) {
    // A peer that has hung up may first have sent answers, and a GOAWAY that says what it never processed.
    write_failure_ = written.error();
    ends_at_ = time_for_last_input;
    return check_by(ends_at_);
  }
  finish(written ? Error(Errc::connection_aborted, "the connection has ended") : written.error());
  check_by(Time());
}

Http2Stream* Session::find(std::int32_t id) const {
  const auto found = streams_.find(id);
  return found == streams_.end() ? nullptr : found->second.get();
}

void Session::close(Http2Stream& stream, Error why) {
  if (stream.closed) return;
  stream.closed = std::move(why);
  stream.changed.notify_all();
  stream.has_closed.set();
  if (!waiting_for_room_.empty()) changed.notify_all();
}

void Session::add_user(Http2Stream& stream) {
  stream.has_user = true;
  ++users_;
}

void Session::remove_user(Http2Stream& stream) {
  if (!std::exchange(stream.has_user, false)) return;
  drop_input(stream);
  stream.discarded = 0;
  if (--users_ != 0 || ended_) return;
  restart_idle_time();
  if (is_winding_down) wake_writer();
}

void Session::reset(Http2Stream& stream, std::uint32_t code) {
  const std::lock_guard guard(mutex);
  reset_locked(stream, code, Error(Errc::closed));
}

void Session::reset_locked(Http2Stream& stream, std::uint32_t code, Error why) {
  if (stream.closed) return;
  close(stream, std::move(why));
  if (stream.id < 0) return;
  // Without the reset, the peer would wait for this stream for ever.
  if (nghttp2_submit_rst_stream(engine_, NGHTTP2_FLAG_NONE, stream.id, code) != 0) finish(Error(Errc::out_of_memory));
  wake_writer();
}

bool Session::is_closed(const Http2Stream& stream) {
  const std::lock_guard guard(mutex);
  return stream.closed.has_value();
}

Result<> Session::wait_until_abandoned(Http2Stream& stream) {
  POLDER_TRY(stream.has_closed.wait());
  Held guard(mutex);
  if (!stream.has_sent_end) return {};
  guard.unlock();
  return has_ended_.wait();
}

}  // namespace polder::http::detail
