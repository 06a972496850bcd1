// What nghttp2 reports to a session, and asks of it. All of it runs with the mutex held.
#include <polder/catching.hpp>

#include "http/http2/session.hpp"

namespace polder::http::detail {

namespace {

constexpr std::size_t frame_header_size = 9;

// What RFC 9113 counts for a field, besides its name and value.
constexpr std::size_t field_overhead = 32;

// A frame of a message may fairly be answered by a ping, a reset and the like.
constexpr std::size_t credit_per_frame = 4;
constexpr std::size_t most_credit = 10'000;
// Some peers update both windows for each read, however small.
constexpr std::size_t bytes_per_window_update = 16;

// So much of a request is dropped after its answer, as in HTTP/1. Some clients miss an answer that a reset follows.
constexpr std::size_t most_dropped = std::size_t{256} * 1024;

// A head may come in frames of any size, but only those of this size carry their weight.
constexpr std::size_t least_useful_continuation = 1024;

constexpr std::size_t most_unread_interim_heads = 16;

bool ends_stream(const nghttp2_frame& frame) {
  return (frame.hd.type == NGHTTP2_HEADERS || frame.hd.type == NGHTTP2_DATA) &&
         (frame.hd.flags & NGHTTP2_FLAG_END_STREAM) != 0;
}

std::string_view text_of(const std::uint8_t* bytes, std::size_t size) {
  return {reinterpret_cast<const char*>(bytes), size};
}

// HTTP/2 may split the cookies, and HTTP/1 may not.
void join_cookies(Headers& headers) {
  if (!headers.get("Cookie")) return;
  std::string joined;
  for (const std::string_view cookie : headers.get_all("Cookie"))
    joined.append(joined.empty() ? "" : "; ").append(cookie);
  headers.remove("Cookie");
  TrustedFields::add(headers, "cookie", joined);
}

}  // namespace

// No exception may pass through nghttp2. A failure stops it at once, which is safe in every release. Ending the session
// from inside a callback is not: CVE-2026-27135.
template <class Handle>
int Session::report(void* session, Handle handle) {
  return catching([&] { return handle(*static_cast<Session*>(session)); }) ? 0 : NGHTTP2_ERR_CALLBACK_FAILURE;
}

void Session::set_callbacks(nghttp2_session_callbacks* callbacks) {
  using Engine = nghttp2_session;
  using Frame = const nghttp2_frame;
  using Text = const std::uint8_t;
  nghttp2_session_callbacks_set_on_begin_frame_callback(
      callbacks, [](Engine*, const nghttp2_frame_hd* frame, void* self) {
        return report(self, [&](Session& session) { return session.on_frame_begun(*frame); });
      });
  nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, [](Engine*, Frame* frame, void* self) {
    return report(self, [&](Session& session) { session.on_fields_begun(*frame); });
  });
  nghttp2_session_callbacks_set_on_header_callback(
      callbacks, [](Engine*, Frame* frame, Text* name, std::size_t name_size, Text* value, std::size_t value_size,
                    std::uint8_t, void* self) {
        return report(self, [&](const Session& session) {
          if (Http2Stream* stream = session.find(frame->hd.stream_id))
            session.on_field(*stream, text_of(name, name_size), text_of(value, value_size));
        });
      });
  // The message is then malformed (RFC 9113, 8.2.1). Without this, some releases only drop the field.
  nghttp2_session_callbacks_set_on_invalid_header_callback(
      callbacks, [](Engine*, Frame*, Text*, std::size_t, Text*, std::size_t, std::uint8_t, void*) -> int {
        return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
      });
  nghttp2_session_callbacks_set_on_data_chunk_recv_callback(
      callbacks, [](Engine*, std::uint8_t, std::int32_t id, Text* bytes, std::size_t size, void* self) {
        return report(self, [&](Session& session) { session.on_data(id, as_bytes(text_of(bytes, size))); });
      });
  nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, [](Engine*, Frame* frame, void* self) {
    return report(self, [&](Session& session) { session.on_frame(*frame); });
  });
  nghttp2_session_callbacks_set_send_data_callback(
      callbacks, [](Engine*, nghttp2_frame*, Text* header, std::size_t size, nghttp2_data_source* source, void* self) {
        return report(self, [&](Session& session) {
          session.put_data(*static_cast<Http2Stream*>(source->ptr), text_of(header, frame_header_size), size);
        });
      });
  nghttp2_session_callbacks_set_on_frame_send_callback(callbacks, [](Engine*, Frame* frame, void* self) {
    return report(self, [&](Session& session) { session.on_frame_sent(*frame); });
  });
  nghttp2_session_callbacks_set_on_frame_not_send_callback(callbacks, [](Engine*, Frame* frame, int reason,
                                                                         void* self) {
    return report(self, [&](Session& session) {
      Http2Stream* stream = session.find(frame->hd.stream_id);
      if (stream && reason == NGHTTP2_ERR_FRAME_SIZE_ERROR)
        session.reset_locked(*stream, NGHTTP2_INTERNAL_ERROR, Error(Errc::too_large, "the head is larger than 1 MiB"));
    });
  });
  nghttp2_session_callbacks_set_on_stream_close_callback(
      callbacks, [](Engine*, std::int32_t id, std::uint32_t code, void* self) {
        return report(self, [&](Session& session) { session.on_closed(id, code); });
      });
}

// Says how much the next frame has. nghttp2 then calls `put_data`, and never holds the bytes itself.
Result<std::size_t> Session::give_data(Http2Stream& stream, std::size_t most, std::uint32_t& flags) {
  const std::size_t count = std::min(stream.outbox.size(), most);
  flags |= NGHTTP2_DATA_FLAG_NO_COPY;
  if (count < stream.outbox.size() || !stream.output_has_ended) return count;
  flags |= NGHTTP2_DATA_FLAG_EOF;
  if (stream.own_trailers.empty()) return count;
  flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
  FieldList fields(stream.own_trailers);
  fields.add_all(stream.own_trailers);
  if (nghttp2_submit_trailer(engine_, stream.id, fields.data(), fields.size()) != 0) return fail(Errc::out_of_memory);
  return count;
}

void Session::put_data(Http2Stream& stream, std::string_view frame_header, std::size_t count) {
  support::append_all(output_.pending(), frame_header, as_text(stream.outbox.bytes().first(count)));
  stream.outbox.consume(count);
  unsent_ -= count;
  stream.sent += count;
  bytes_sent_ += count;
}

nghttp2_data_provider Session::provider_for(Http2Stream& stream) {
  const auto give = [](nghttp2_session*, std::int32_t, std::uint8_t*, std::size_t most, std::uint32_t* flags,
                       nghttp2_data_source* source, void* self) -> ssize_t {
    const Result<std::size_t> count = catching(
        [&] { return static_cast<Session*>(self)->give_data(*static_cast<Http2Stream*>(source->ptr), most, *flags); });
    if (!count) return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    if (*count == 0 && (*flags & NGHTTP2_DATA_FLAG_EOF) == 0) return NGHTTP2_ERR_DEFERRED;
    return static_cast<ssize_t>(*count);
  };
  return {.source = {.ptr = &stream}, .read_callback = give};
}

bool Session::is_overhead(const nghttp2_frame_hd& frame) const {
  switch (frame.type) {
    case NGHTTP2_DATA:
      return frame.length == 0 || (frame.flags & NGHTTP2_FLAG_PADDED) != 0;
    case NGHTTP2_HEADERS:  // A request past the limit is, so that a flood of refused ones ends too.
      return std::max(users_, streams_.size()) >= limits_.max_streams && !find(frame.stream_id);
    case NGHTTP2_CONTINUATION:
      return frame.length < least_useful_continuation;
    case NGHTTP2_RST_STREAM:  // A server limits those of open streams itself, with a GOAWAY that lets the others
                              // finish.
      return !find(frame.stream_id);
    default:
      return true;
  }
}

Result<> Session::on_frame_begun(const nghttp2_frame_hd& frame) {
  if (!is_overhead(frame)) return {};
  if (frame.type == NGHTTP2_WINDOW_UPDATE && window_updates_due_ != 0) {
    --window_updates_due_;
    if (users_ == 0) restart_idle_time();  // The peer is still reading what the sockets' buffers hold.
  } else if (credit_ != 0) {
    --credit_;
  } else if (!overhead_.try_acquire()) {
    goaway_error_ = Error(Errc::limit_reached, "the peer sends too many frames that carry nothing");
    return fail(*goaway_error_);
  }
  return {};
}

void Session::earn_credit() { credit_ = std::min(credit_ + credit_per_frame, most_credit); }

void Session::on_fields_begun(const nghttp2_frame& frame) {
  if (frame.hd.type == NGHTTP2_HEADERS && frame.headers.cat == NGHTTP2_HCAT_REQUEST) {
    const auto opened = std::make_shared<Http2Stream>();
    opened->id = frame.hd.stream_id;
    track(opened);
  }
  if (Http2Stream* stream = find(frame.hd.stream_id)) stream->fields_size = 0;
}

// nghttp2 has checked each field, and which pseudo-fields a message has.
void Session::on_field(Http2Stream& stream, std::string_view name, std::string_view value) const {
  stream.fields_size += name.size() + value.size() + field_overhead;
  if (stream.fields_size > limits_.max_head_size) return;
  if (stream.has_head) return TrustedFields::add(stream.trailers, name, support::trim(value));
  Head& head = stream.head;
  if (name == ":method") {
    head.method = value;
  } else if (name == ":path") {
    head.target = value;
  } else if (name == ":status") {
    head.status = static_cast<unsigned>(support::parse_unsigned(value).value_or(0));
  } else if (name == ":authority") {
    TrustedFields::add(head.headers, "host", value);
  } else if (!name.starts_with(':') && (name != "host" || head.headers.get("Host") != value)) {
    if (name == "content-length") head.body_size = support::parse_unsigned(value);
    TrustedFields::add(head.headers, name, support::trim(value));
  }
}

void Session::on_fields_ended(Http2Stream& stream) {
  const bool is_server = nghttp2_session_check_server_session(engine_) != 0;
  const bool is_oversized = stream.fields_size > limits_.max_head_size;
  if (is_oversized && (stream.has_head || !is_server)) {
    return reset_locked(stream, NGHTTP2_CANCEL,
                        Error(Errc::too_large, "the head or the trailer is larger than " +
                                                   std::to_string(limits_.max_head_size) + " bytes"));
  }
  if (stream.has_head) return;
  if (!is_server && stream.head.status < 200) {
    if (stream.interim_heads.size() < most_unread_interim_heads) stream.interim_heads.push_back(std::move(stream.head));
    stream.head = {};
    return;
  }
  stream.is_oversized = is_oversized;
  stream.head.version = Version::http_2;
  stream.declared_size = stream.head.body_size;
  stream.has_head = true;
  if (!is_server) return;
  join_cookies(stream.head.headers);
  on_request(streams_.at(stream.id));
}

void Session::on_data(std::int32_t id, Bytes bytes) {
  earn_credit();
  Http2Stream* stream = find(id);
  const bool is_wanted = stream && !stream->discarded && !stream->closed;
  if ((is_wanted ? nghttp2_session_consume_connection(engine_, bytes.size())
                 : nghttp2_session_consume(engine_, id, bytes.size())) != 0) {
    finish(Error(Errc::out_of_memory));
  }
  if (is_wanted) {
    receive(*stream, bytes);
  } else if (stream && stream->discarded) {
    *stream->discarded += bytes.size();
    if (*stream->discarded > most_dropped && stream->has_sent_end)
      reset_locked(*stream, NGHTTP2_NO_ERROR, Error(Errc::closed));
  }
}

void Session::on_frame(const nghttp2_frame& frame) {
  if (frame.hd.type == NGHTTP2_PING && (frame.hd.flags & NGHTTP2_FLAG_ACK) != 0) on_ping_answered();
  if (frame.hd.type == NGHTTP2_SETTINGS && !std::exchange(has_peer_settings_, true)) {
    if (!write_failure_) ends_at_ = Deadline::never();
    restart_idle_time();
  }
  if (frame.hd.type == NGHTTP2_GOAWAY && frame.goaway.error_code != NGHTTP2_NO_ERROR && !goaway_error_) {
    goaway_error_ = Error(Errc::connection_aborted, std::string("the peer has ended the connection with ") +
                                                        nghttp2_http2_strerror(frame.goaway.error_code));
  }
  if (frame.hd.type == NGHTTP2_RST_STREAM) on_reset();
  Http2Stream* stream = find(frame.hd.stream_id);
  if (!stream) return;
  if (frame.hd.type == NGHTTP2_HEADERS) {
    if (!stream->has_head && ends_stream(frame)) stream->head.body_size = 0;
    on_fields_ended(*stream);
  }
  if (frame.hd.type == NGHTTP2_RST_STREAM) {
    stream->was_refused = frame.rst_stream.error_code == NGHTTP2_REFUSED_STREAM;
    close(*stream, Error(Errc::connection_reset, std::string("the peer has reset the stream with ") +
                                                     nghttp2_http2_strerror(frame.rst_stream.error_code)));
  }
  if (ends_stream(frame) && !stream->closed) stream->input_has_ended = true;
  if (frame.hd.type == NGHTTP2_HEADERS || ends_stream(frame)) stream->changed.notify_all();
}

// The connection's window opens again when half is used, so the peer still has 8 MiB. Settings after the first may be a
// probe.
bool Session::is_awaited(const nghttp2_frame_hd& frame) const {
  if (frame.type == NGHTTP2_SETTINGS) return (frame.flags & NGHTTP2_FLAG_ACK) == 0 || has_acknowledged_;
  return frame.type != NGHTTP2_WINDOW_UPDATE || frame.stream_id != 0;
}

void Session::on_frame_sent(const nghttp2_frame& frame) {
  is_awaited_ |= is_awaited(frame.hd);
  has_acknowledged_ |= frame.hd.type == NGHTTP2_SETTINGS && (frame.hd.flags & NGHTTP2_FLAG_ACK) != 0;
  if (frame.hd.type == NGHTTP2_HEADERS || frame.hd.type == NGHTTP2_DATA) earn_credit();
  if (frame.hd.type == NGHTTP2_DATA) window_updates_due_ += frame.hd.length / bytes_per_window_update;
  if (frame.hd.type == NGHTTP2_GOAWAY && frame.goaway.error_code != NGHTTP2_NO_ERROR && !goaway_error_) {
    goaway_error_ = Error(Errc::protocol_error, std::string("the peer does not keep to HTTP/2: ") +
                                                    nghttp2_http2_strerror(frame.goaway.error_code));
  }
  Http2Stream* stream = find(frame.hd.stream_id);
  if (!stream) return;
  stream->has_sent_head |= frame.hd.type == NGHTTP2_HEADERS;
  if (!ends_stream(frame)) return;
  stream->has_sent_end = true;
  stream->changed.notify_all();
}

void Session::on_closed(std::int32_t id, std::uint32_t code) {
  const auto entry = streams_.extract(id);
  if (!entry) return;
  Http2Stream& stream = *entry.mapped();
  unsent_ -= stream.outbox.size();
  stream.outbox.clear();
  if (!stream.has_user) drop_input(stream);
  if (stream.closed) return;
  stream.was_refused = code == NGHTTP2_REFUSED_STREAM;
  if (stream.was_refused) return close(stream, Error(Errc::connection_aborted, "the server is going away"));
  if (code == NGHTTP2_NO_ERROR) return close(stream, Error(Errc::broken_pipe));
  close(stream,
        Error(Errc::protocol_error, std::string("the peer's message is malformed: ") + nghttp2_http2_strerror(code)));
}

}  // namespace polder::http::detail
