// The bodies of a session's streams: who may send how much, and what that may hold of memory.
#include <polder/fiber.hpp>
#include <polder/file.hpp>

#include "http/http2/session.hpp"
#include "support/scope_exit.hpp"

namespace polder::http::detail {

namespace {

// A stream starts with a window of 64 KiB, which would limit it to that much for each round trip. So a few
// that are being read in bulk get more.
constexpr std::size_t wide_window = std::size_t{1} << 20U;
constexpr std::size_t most_wide_windows = 8;
constexpr std::uint64_t bulk_size = std::uint64_t{32} * 1024;

// One stream's window counts with its connection's buffers, so that others cannot keep a connection from uploading.
constexpr std::size_t uncounted_input = std::size_t{64} * 1024;

constexpr std::chrono::seconds progress_interval(1);

constexpr std::int64_t most_unsent = std::int64_t{128} * 1024;
constexpr std::size_t largest_grant = std::size_t{64} * 1024;
constexpr std::size_t grant_among_several = std::size_t{32} * 1024;

// What a waiting writer counts for: its fiber, and the bytes that it wants to send, as far as they are likely to be
// its own and not a body that many share.
constexpr std::size_t waiting_fiber_size = std::size_t{16} * 1024;
constexpr std::size_t most_counted_output = std::size_t{1} << 20U;

bool can_be_read(const Http2Stream& stream) { return !stream.inbox.empty() || stream.input_has_ended || stream.closed; }

}  // namespace

// Wide windows are paid for in advance, so that a stream which has been given one is not reset for using it.
bool Session::settle_input_quota(std::size_t part) {
  if (!limits_.unread_input) return true;
  const std::size_t needed = std::max(unread_ - std::min(unread_, uncounted_input), wide_windows_ * wide_window);
  if (needed > input_quota_taken_ && !limits_.unread_input->try_take(needed - input_quota_taken_, part)) return false;
  if (needed < input_quota_taken_) limits_.unread_input->give_back(input_quota_taken_ - needed);
  input_quota_taken_ = needed;
  return true;
}

void Session::receive(Http2Stream& stream, Bytes bytes) {
  stream.received += bytes.size();
  if (std::span<std::byte>* room = stream.readers_room) {
    const std::size_t count = std::min(bytes.size(), room->size());
    std::copy_n(bytes.data(), count, room->data());
    *room = room->subspan(count);
    bytes = bytes.subspan(count);
  }
  stream.inbox.append(bytes);
  unread_ += bytes.size();
  stream.changed.notify_all();
  if (settle_input_quota()) return;
  reset_locked(stream, stream.has_user ? NGHTTP2_ENHANCE_YOUR_CALM : NGHTTP2_REFUSED_STREAM,
               Error(Errc::limit_reached, "the server holds too much input that handlers have not read"));
  drop_input(stream);
}

void Session::drop_input(Http2Stream& stream) {
  if (!stream.inbox.empty() && !stream.closed) {
    nghttp2_session_consume_stream(engine_, stream.id, stream.inbox.size());
    wake_writer();
  }
  unread_ -= stream.inbox.size();
  stream.inbox.clear();
  free_wide_window(stream);
}

// nghttp2 opens a window again only once half of it has been read. A slow reader's peer would give up before that.
void Session::show_progress(Http2Stream& stream) {
  if (stream.progress_due.has_passed()) {
    const std::int32_t read = nghttp2_session_get_stream_effective_recv_data_length(engine_, stream.id) -
                              static_cast<std::int32_t>(stream.inbox.size());
    if (read > 0) nghttp2_submit_window_update(engine_, NGHTTP2_FLAG_NONE, stream.id, read);
  } else if (stream.progress_due != Deadline::never()) {
    return;
  }
  stream.progress_due = progress_interval;
}

// Then the peer needs no WINDOW_UPDATE, unless its padding uses up the window after all.
bool Session::has_window_for_the_rest(const Http2Stream& stream) const {
  return stream.declared_size && std::cmp_less(*stream.declared_size - stream.received,
                                               nghttp2_session_get_stream_local_window_size(engine_, stream.id));
}

void Session::widen_window(Http2Stream& stream) {
  if (stream.has_wide_window || stream.received < bulk_size || wide_windows_ == most_wide_windows) return;
  ++wide_windows_;
  stream.has_wide_window = true;
  if (!settle_input_quota(2)) return free_wide_window(stream);  // Half stays for the other streams.
  nghttp2_session_set_local_window_size(engine_, NGHTTP2_FLAG_NONE, stream.id, wide_window);
}

void Session::free_wide_window(Http2Stream& stream) {
  if (std::exchange(stream.has_wide_window, false)) --wide_windows_;
  settle_input_quota();
}

bool Session::has_input(const Http2Stream& stream) {
  const std::lock_guard guard(mutex);
  return can_be_read(stream);
}

Result<> Session::wait_for_input(Http2Stream& stream) {
  Held guard(mutex);
  return stream.changed.wait(guard, [&] { return can_be_read(stream); });
}

Result<std::size_t> Session::read(Http2Stream& stream, std::span<std::byte> into) {
  if (into.empty()) return 0;
  POLDER_TRY_ASSIGN(auto guard, mutex.acquire());
  std::span<std::byte> room = into;
  const auto has_some = [&] { return room.size() != into.size() || can_be_read(stream); };
  {
    stream.readers_room = &room;
    const support::ScopeExit taken_back([&] { stream.readers_room = nullptr; });
    if (Result<> waited = stream.changed.wait(guard, has_some); !has_some()) return fail(std::move(waited).error());
  }
  const std::size_t taken = stream.inbox.take(room);
  const std::size_t count = into.size() - room.size() + taken;
  unread_ -= taken;
  if (stream.input_has_ended || stream.closed) {
    free_wide_window(stream);
    return count == 0 && !stream.input_has_ended ? fail(*stream.closed) : Result<std::size_t>(count);
  }
  settle_input_quota();
  stream.uncredited += count;
  if (has_window_for_the_rest(stream)) return count;
  if (nghttp2_session_consume_stream(engine_, stream.id, std::exchange(stream.uncredited, 0)) != 0)
    reset_locked(stream, NGHTTP2_INTERNAL_ERROR, Error(Errc::out_of_memory));
  if (stream.inbox.empty()) {
    widen_window(stream);
  } else {
    show_progress(stream);
  }
  if (nghttp2_session_want_write(engine_) != 0) wake_writer();
  return count;
}

// A request has no stream until its head goes out, which it does at once unless the server has too many.
std::int64_t Session::window_of(const Http2Stream& stream) const {
  if (stream.has_sent_head || nghttp2_session_check_server_session(engine_) != 0)
    return nghttp2_session_get_stream_remote_window_size(engine_, stream.id);
  if (streams_.size() > nghttp2_session_get_remote_settings(engine_, NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS)) return 0;
  return nghttp2_session_get_remote_settings(engine_, NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE);
}

// None until a whole grant fits, or it would cut bodies into odd pieces. See `next_piece_of`.
std::int64_t Session::connection_room() const {
  if (std::cmp_greater(unsent_ + largest_grant, most_unsent)) return 0;
  return std::min<std::int64_t>(nghttp2_session_get_remote_window_size(engine_), most_unsent) -
         static_cast<std::int64_t>(unsent_);
}

std::size_t Session::room_for(const Http2Stream& stream) const {
  const std::int64_t own = window_of(stream) - static_cast<std::int64_t>(stream.outbox.size() + stream.room_granted);
  return static_cast<std::size_t>(std::max<std::int64_t>(std::min(own, connection_room()), 0));
}

// It runs whenever there may be more, so any room that is left is of no use to those who wait.
void Session::grant_room() {
  const std::size_t most = has_several_waiting_writers() ? grant_among_several : largest_grant;
  for (Http2Stream* stream : waiting_for_room_) {
    if (connection_room() <= 0) return;
    const std::size_t room = std::min({room_for(*stream), stream->room_wanted, most});
    if (room == 0) continue;
    stream->room_wanted = 0;
    stream->room_granted = room;
    unsent_ += room;
    stream->changed.notify_all();
  }
}

void Session::return_room(Http2Stream& stream) {
  unsent_ -= std::exchange(stream.room_granted, 0);
  grant_room();
}

void Session::put(Http2Stream& stream, Bytes bytes) {
  stream.outbox.append(bytes);
  unsent_ += bytes.size();
}

Result<> Session::wait_for_peer(Held& guard, Http2Stream& stream, Duration timeout,
                                bool (*is_done)(const Http2Stream&)) {
  while (!is_done(stream) && !stream.closed) {
    const std::uint64_t own_before = stream.sent;
    const std::uint64_t all_before = bytes_sent_;
    Result<> waited = with_timeout(
        timeout, [&] { return stream.changed.wait(guard, [&] { return is_done(stream) || stream.closed; }); });
    if (!waited && waited.error() == Errc::cancelled) return waited;
    // It may only be waiting its turn on a slow connection, or for the socket, which has a timeout of its own.
    const bool has_progressed =
        stream.sent != own_before || (bytes_sent_ != all_before && window_of(stream) > 0) || is_flushing_;
    if (!waited && !has_progressed)
      reset_locked(stream, NGHTTP2_CANCEL, Error(Errc::timed_out, "the peer takes no more of the body"));
  }
  return {};
}

// Handlers that wait before they answer have all started by the time that their output fills the quota.
bool Session::must_shed(const Http2Stream& stream) const {
  return limits_.waiting_output && limits_.waiting_output->is_exceeded(2) && has_several_waiting_writers() &&
         (window_of(stream) <= 0 || std::cmp_less_equal(nghttp2_session_get_remote_window_size(engine_), unsent_));
}

// The stream has been granted what this gives. `held` is how much memory its writer holds meanwhile.
Result<std::size_t> Session::wait_for_room(Held& guard, Http2Stream& stream, std::size_t wanted, std::size_t held,
                                           Duration timeout) {
  if (stream.closed) return fail(*stream.closed);
  stream.room_granted = std::min({room_for(stream), wanted, largest_grant});
  unsent_ += stream.room_granted;
  if (stream.room_granted != 0) return stream.room_granted;
  if (stream.sent == 0 && must_shed(stream)) {
    reset_locked(stream, NGHTTP2_ENHANCE_YOUR_CALM,
                 Error(Errc::limit_reached, "the server holds too much output that clients have not read"));
    return fail(*stream.closed);
  }

  const auto place = waiting_for_room_.insert(waiting_for_room_.end(), &stream);
  const std::size_t weight = waiting_fiber_size + std::min(held, most_counted_output);
  if (limits_.waiting_output) limits_.waiting_output->take(weight);
  stream.room_wanted = wanted;
  const Result<> waited =
      wait_for_peer(guard, stream, timeout, [](const Http2Stream& each) { return each.room_granted != 0; });
  if (limits_.waiting_output) limits_.waiting_output->give_back(weight);
  waiting_for_room_.erase(place);
  if (!has_several_waiting_writers()) changed.notify_all();
  if (waited && !stream.closed) return stream.room_granted;
  return_room(stream);
  return fail(waited ? *stream.closed : waited.error());
}

Result<> Session::write(Http2Stream& stream, Bytes& bytes, Duration timeout) {
  Held guard(mutex);
  while (!bytes.empty()) {
    POLDER_TRY_ASSIGN(const std::size_t room,
                      wait_for_room(guard, stream, next_piece_of(bytes.size()), bytes.size(), timeout));
    const support::ScopeExit used([&] { return_room(stream); });
    put(stream, bytes.first(room));
    bytes = bytes.subspan(room);
    nghttp2_session_resume_data(engine_, stream.id);
    wake_writer();
  }
  return stream.closed ? fail(*stream.closed) : Result<>();
}

Result<> Session::write_file(Http2Stream& stream, File& file, std::uint64_t offset, std::uint64_t length,
                             Duration timeout) {
  Held guard(mutex);
  for (std::uint64_t total = 0; total < length;) {
    const Result<std::size_t> room = wait_for_room(guard, stream, next_piece_of(length - total), 0, timeout);
    if (!room) return fail(room.error().after(total));
    const support::ScopeExit used([&] {
      if (!guard) guard.lock();
      return_room(stream);
    });
    guard.unlock();
    std::vector<std::byte> piece(*room);
    if (const Result<> read = read_exactly(FileRange(file, offset + total, *room), piece); !read)
      return fail(read.error().after(total));
    guard.lock();
    if (stream.closed) return fail(stream.closed->after(total));
    put(stream, piece);
    total += piece.size();
    nghttp2_session_resume_data(engine_, stream.id);
    wake_writer();
  }
  return {};
}

Result<> Session::end(Http2Stream& stream, const Headers& trailers) {
  POLDER_TRY(check_field_sizes(trailers));
  const std::lock_guard guard(mutex);
  if (stream.closed) return fail(*stream.closed);
  stream.own_trailers = trailers;
  stream.output_has_ended = true;
  nghttp2_session_resume_data(engine_, stream.id);
  wake_writer();
  return {};
}

}  // namespace polder::http::detail
