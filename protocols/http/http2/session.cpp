#include "http/http2/session.hpp"

#include <polder/catching.hpp>
#include <polder/fiber.hpp>
#include <polder/task.hpp>

namespace polder::http::detail {

namespace {

constexpr std::size_t largest_outbox = std::size_t{64} * 1024;
constexpr std::size_t largest_batch = std::size_t{64} * 1024;
constexpr std::size_t first_read_size = 2048;
constexpr std::size_t largest_read = std::size_t{64} * 1024;

// A flow starts with a window of 64 KiB, which would limit it to that much for each round trip. So a few
// that are being read in earnest get more.
constexpr std::int32_t wide_window = 1 << 20;
constexpr std::size_t most_wide_windows = 8;
constexpr std::uint64_t earnest_size = std::uint64_t{32} * 1024;
constexpr std::int32_t connection_window = 1 << 24;

constexpr double overhead_per_second = 100;
constexpr std::size_t overhead_burst = 1000;
constexpr std::size_t most_queued_frames = 10'000;

constexpr std::size_t largest_field_block = std::size_t{1} << 20U;
constexpr std::chrono::seconds time_for_last_words(2);

}  // namespace

Session::Session(Stream& stream, const Limits& limits)
    : stream_(stream),
      limits_(limits),
      output_(stream, limits.write_timeout),
      overhead_(overhead_per_second, overhead_burst) {}

Session::~Session() { nghttp2_session_del(engine_); }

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
    nghttp2_option_set_max_send_header_block_length(options, largest_field_block);
    nghttp2_option_set_no_rfc9113_leading_and_trailing_ws_validation(options, side == Side::client ? 1 : 0);
    (side == Side::client ? nghttp2_session_client_new2 : nghttp2_session_server_new2)(&engine_, callbacks, this,
                                                                                       options);
  }
  nghttp2_option_del(options);
  nghttp2_session_callbacks_del(callbacks);

  const auto head_size = static_cast<std::uint32_t>(std::min<std::size_t>(limits_.max_head_size, UINT32_MAX));
  const std::array<nghttp2_settings_entry, 2> settings{{
      {NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE, head_size},
      {side == Side::client ? NGHTTP2_SETTINGS_ENABLE_PUSH : NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS,
       limits_.max_streams},
  }};
  if (!engine_ || nghttp2_submit_settings(engine_, NGHTTP2_FLAG_NONE, settings.data(), settings.size()) != 0 ||
      nghttp2_session_set_local_window_size(engine_, NGHTTP2_FLAG_NONE, 0, connection_window) != 0) {
    return fail(Errc::out_of_memory);
  }
  stream_.set_read_deadline(limits_.greeting_timeout);
  return {};
}

void Session::run(Bytes already_read) {
  const auto write = [this] {
    const Result<> written = catching([this] { return write_frames(); });
    const std::lock_guard guard(mutex);
    finish(written ? Error(Errc::connection_aborted, "the connection has ended") : written.error());
    stream_.set_read_deadline(Time());
  };
  Result<Task<>> writer = catching([&] { return spawn(write, {.name = "http2 writer"}); });
  const Result<> read = writer ? catching([&] { return read_frames(already_read); }) : fail(writer.error());
  {
    const std::lock_guard guard(mutex);
    const bool is_fault = read.error() == Errc::protocol_error;
    nghttp2_session_terminate_session(engine_, is_fault ? NGHTTP2_PROTOCOL_ERROR : NGHTTP2_NO_ERROR);
    finish(read.error());
  }
  if (writer) static_cast<void>(with_timeout(time_for_last_words, [&] { return writer->join(); }));
}

void Session::finish(const Error& why) {
  if (ended_) return;
  ended_ = farewell_.value_or(why);
  // Else a flow's user would take it for its own cancellation or deadline.
  if (ended_ == Errc::cancelled) ended_ = Error(Errc::connection_aborted, "the connection was shut down");
  if (ended_ == Errc::timed_out) ended_ = Error(Errc::connection_aborted, "the connection has timed out");
  has_ended_.notify_all();
  for (const auto& [id, flow] : flows_) {
    flow->was_refused |= !flow->has_sent_head;
    close(*flow, *ended_);
  }
  wake_writer();
}

// It ends only by failing.
Result<> Session::read_frames(Bytes already_read) {
  POLDER_TRY(take_input(already_read));
  for (std::vector<std::byte> buffer(first_read_size);;) {
    POLDER_TRY_ASSIGN(const std::size_t count, stream_.read(buffer));
    if (count == 0) return fail(Errc::unexpected_end, "the peer has closed the connection");
    POLDER_TRY(take_input(Bytes(buffer).first(count)));
    if (count == buffer.size()) buffer.resize(std::min(4 * count, largest_read));
  }
}

Result<> Session::take_input(Bytes bytes) {
  const std::lock_guard guard(mutex);
  const auto taken =
      nghttp2_session_mem_recv(engine_, reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size());
  after_input();
  if (nghttp2_session_want_write(engine_) != 0 || has_nothing_left()) wake_writer();
  if (farewell_ == Errc::limit_reached) return fail(*farewell_);
  if (nghttp2_session_get_outbound_queue_size(engine_) > most_queued_frames + std::size_t{4} * flows_.size())
    return fail(Errc::limit_reached, "the peer asks for more than it reads");
  if (taken == NGHTTP2_ERR_NOMEM || taken == NGHTTP2_ERR_CALLBACK_FAILURE) return fail(Errc::out_of_memory);
  if (taken < 0) return fail(Errc::protocol_error, std::string("HTTP/2: ") + nghttp2_strerror(static_cast<int>(taken)));
  return {};
}

void Session::wake_writer() {
  if (!std::exchange(has_news_, true)) news_.notify_one();
}

bool Session::has_nothing_left() const {
  if (ended_ || nghttp2_session_want_read(engine_) == 0) return true;
  return is_winding_down && users_ == 0 &&
         std::ranges::all_of(flows_, [](const auto& entry) { return entry.second->has_sent_end; });
}

// Says whether there may be more to send later.
Result<bool> Session::gather_output() {
  const std::lock_guard guard(mutex);
  while (output_.pending().size() < largest_batch) {
    const std::uint8_t* frame = nullptr;
    const auto size = nghttp2_session_mem_send(engine_, &frame);
    if (size < 0) return fail(Errc::out_of_memory);
    if (size == 0) {
      has_news_ = false;
      return !has_nothing_left();
    }
    output_.pending().append(reinterpret_cast<const char*>(frame), static_cast<std::size_t>(size));
  }
  return true;
}

Result<> Session::write_frames() {
  for (bool goes_on = true; goes_on;) {
    {
      std::unique_lock guard(mutex);
      if (users_ == 0 && !has_news_) output_.restart();
      POLDER_TRY(news_.wait(guard, [this] { return has_news_; }));
    }
    POLDER_TRY(yield());  // The other flows that are ready add their part, and one write takes it all.
    POLDER_TRY_ASSIGN(goes_on, gather_output());
    POLDER_TRY(output_.flush());
  }
  return {};
}

Flow* Session::find(std::int32_t id) const {
  const auto found = flows_.find(id);
  return found == flows_.end() ? nullptr : found->second.get();
}

void Session::close(Flow& flow, Error why) {
  if (flow.closed) return;
  flow.closed = std::move(why);
  flow.changed.notify_all();
  flow.has_closed.notify_all();
}

void Session::add_user() {
  if (users_++ == 0 && !ended_) stream_.set_read_deadline(Deadline::never());
}

void Session::remove_user(Flow& flow) {
  if (std::exchange(flow.has_wide_window, false)) --wide_windows_;
  if (flow.inbox.size() != 0 && !flow.closed) {
    nghttp2_session_consume_stream(engine_, flow.id, flow.inbox.size());
    wake_writer();
  }
  flow.inbox.clear();
  flow.discarded = 0;
  if (--users_ != 0 || ended_) return;
  stream_.set_read_deadline(limits_.idle_timeout);
  if (is_winding_down) wake_writer();
}

void Session::widen_window(Flow& flow) {
  if (flow.has_wide_window || flow.received < earnest_size || wide_windows_ == most_wide_windows) return;
  flow.has_wide_window = true;
  ++wide_windows_;
  nghttp2_session_set_local_window_size(engine_, NGHTTP2_FLAG_NONE, flow.id, wide_window);
}

namespace {
bool can_be_read(const Flow& flow) { return flow.inbox.size() != 0 || flow.input_has_ended || flow.closed; }
}  // namespace

bool Session::has_input(const Flow& flow) {
  const std::lock_guard guard(mutex);
  return can_be_read(flow);
}

Result<> Session::wait_for_input(Flow& flow) {
  std::unique_lock guard(mutex);
  return flow.changed.wait(guard, [&] { return can_be_read(flow); });
}

Result<std::size_t> Session::read(Flow& flow, std::span<std::byte> into) {
  if (into.empty()) return 0;
  POLDER_TRY_ASSIGN(auto guard, mutex.acquire());
  POLDER_TRY(flow.changed.wait(guard, [&] { return can_be_read(flow); }));
  const std::size_t count = flow.inbox.take(into);
  if (count == 0 && !flow.input_has_ended) return fail(*flow.closed);
  if (flow.input_has_ended || flow.closed) return count;
  if (nghttp2_session_consume_stream(engine_, flow.id, count) != 0)
    reset_locked(flow, NGHTTP2_INTERNAL_ERROR, Error(Errc::out_of_memory));
  if (flow.inbox.size() == 0) widen_window(flow);
  if (nghttp2_session_want_write(engine_) != 0) wake_writer();
  return count;
}

Result<> Session::write(Flow& flow, Bytes bytes) {
  std::unique_lock guard(mutex);
  for (; !bytes.empty() && !flow.closed; bytes = bytes.subspan(std::min(bytes.size(), largest_outbox))) {
    while (flow.outbox.size() >= largest_outbox && !flow.closed) {
      const std::size_t before = flow.outbox.size();
      const auto has_moved = [&] { return flow.outbox.size() != before || flow.closed; };
      const Result<> waited = with_timeout(limits_.write_timeout, [&] { return flow.changed.wait(guard, has_moved); });
      if (!waited && waited.error() == Errc::cancelled) return waited;
      if (!waited) reset_locked(flow, NGHTTP2_CANCEL, Error(Errc::timed_out, "the peer takes no more of the body"));
    }
    if (flow.closed) break;
    flow.outbox.add(bytes.first(std::min(bytes.size(), largest_outbox)));
    nghttp2_session_resume_data(engine_, flow.id);
    wake_writer();
  }
  if (flow.closed) return fail(*flow.closed);
  return {};
}

Result<> Session::end(Flow& flow, Bytes rest, const Headers& trailers) {
  const std::lock_guard guard(mutex);
  if (flow.closed) return fail(*flow.closed);
  flow.own_trailers = trailers;
  flow.outbox.add(rest);
  flow.output_has_ended = true;
  nghttp2_session_resume_data(engine_, flow.id);
  wake_writer();
  return {};
}

void Session::reset(Flow& flow, std::uint32_t code) {
  const std::lock_guard guard(mutex);
  reset_locked(flow, code, Error(Errc::closed));
}

void Session::reset_locked(Flow& flow, std::uint32_t code, Error why) {
  if (flow.closed) return;
  close(flow, std::move(why));
  if (flow.id < 0) return;
  // Without the reset, the peer would wait for this flow for ever.
  if (nghttp2_submit_rst_stream(engine_, NGHTTP2_FLAG_NONE, flow.id, code) != 0) finish(Error(Errc::out_of_memory));
  wake_writer();
}

bool Session::is_closed(const Flow& flow) {
  const std::lock_guard guard(mutex);
  return flow.closed.has_value();
}

Result<> Session::wait_until_abandoned(Flow& flow) {
  std::unique_lock guard(mutex);
  POLDER_TRY(flow.has_closed.wait(guard, [&] { return flow.closed.has_value(); }));
  return has_ended_.wait(guard, [&] { return !flow.has_sent_end || ended_; });
}

}  // namespace polder::http::detail
