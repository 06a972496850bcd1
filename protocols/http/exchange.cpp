#include "http/exchange.hpp"

#include <polder/fiber.hpp>

#include "http/fields.hpp"
#include "http/output.hpp"
#include "http/switched_stream.hpp"

namespace polder::http::detail {

namespace {

constexpr int most_interim_responses = 16;
constexpr std::uint64_t most_discarded = 4096;
constexpr std::size_t source_buffer_size = std::size_t{64} * 1024;

// A response can overtake the return of the request's last write.
constexpr std::chrono::milliseconds sender_patience(50);

void append_head(std::string& head, const ClientRequest& request, const Url& url) {
  head.append(request.method).append(" ").append(url.target).append(" HTTP/1.1\r\n");
  if (!request.headers.get("Host")) append_field(head, "Host", url.authority());
  if (!request.headers.get("User-Agent")) append_field(head, "User-Agent", "polder");
  append_fields(head, request.headers);
  const bool expects_body = request.method == "POST" || request.method == "PUT" || request.method == "PATCH";
  if (request.body_source && !request.body_size) {
    append_field(head, "Transfer-Encoding", "chunked");
  } else if (request.body_source || !request.body.empty() || expects_body) {
    append_field(head, "Content-Length",
                 std::to_string(request.body_source ? *request.body_size : request.body.size()));
  }
  head += "\r\n";
}

Result<> send_from_source(const ClientRequest& request, Output& output) {
  std::vector<std::byte> buffer(source_buffer_size);
  for (std::uint64_t total = 0;;) {
    POLDER_TRY(output.flush());  // The source may take its time.
    POLDER_TRY_ASSIGN(const std::size_t count, request.body_source(buffer));
    total += count;
    if (count > buffer.size() || total > request.body_size.value_or(total) ||
        (count == 0 && total < request.body_size.value_or(0))) {
      return fail(Errc::invalid_argument, "the body's source did not give as many bytes as body_size says");
    }
    if (count == 0) break;
    const Bytes piece = Bytes(buffer).first(count);
    POLDER_TRY(request.body_size ? output.write(piece) : output.write_chunk(piece));
  }
  if (!request.body_size) output.end_chunks();
  return {};
}

// Whether the head describes a body that the protocol leaves out, and that a faulty server may send anyway.
bool omits_body(const Head& head, std::string_view method) {
  return method == "HEAD" || (head.body_size == 0U && (head.headers.get("Content-Length").value_or("0") != "0" ||
                                                       head.headers.get("Transfer-Encoding")));
}

}  // namespace

bool shows_hang_up(const Error& error) {
  return error == Errc::connection_reset || error == Errc::broken_pipe || error == Errc::connection_aborted ||
         error == Errc::not_connected;
}

Result<> Exchange::send_request() {
  Output output(*link_->stream, options().write_timeout);
  append_head(output.pending(), *request_, url_);
  Result<> sent = request_->body_source ? send_from_source(*request_, output) : output.write(as_bytes(request_->body));
  if (sent) sent = output.flush();
  has_sent_ = sent || output.writes() > 1 || !output.has_failed() || sent.error().transferred() != 0 ||
              sent.error() == Errc::timed_out;
  if (!sent && (!output.has_failed() || sent.error() == Errc::timed_out)) {
    // The server would wait for the rest, and the reader for the server.
    sender_gave_up_ = true;
    link_->stream->close();
  }
  return sent;
}

Result<> Exchange::start() {
  if (request_->body_source || request_->body.size() > Output::batch_size) {
    POLDER_TRY_ASSIGN(sender_, spawn([this] { return send_request(); }, {.name = "http upload"}));
  } else {
    POLDER_TRY(send_request());
  }
  if (Result<> received = receive_head(); !received) {
    has_heard_ = has_heard_ || !link_->reader.input().buffered().empty();
    return fail(explain(std::move(received).error()));
  }
  head_ = std::move(link_->reader.head());
  link_->head_deadline.reset();
  if (head_.status != 101) release_if_done();
  if (!upload_ && upload_.error() == Errc::cancelled) return upload_;
  return {};
}

Result<> Exchange::receive_head() {
  for (int interim = 0; interim <= most_interim_responses;) {
    const bool is_sending = sender_ && !sender_->is_done();
    link_->head_deadline = options().header_timeout;
    Result<> read = link_->reader.read_response(request_->method == "HEAD");
    if (!read && read.error() == Errc::timed_out && is_sending) continue;
    POLDER_TRY(read);
    has_heard_ = true;
    const unsigned status = link_->reader.head().status;
    if (status < 100) return fail(Errc::protocol_error, "the response's status is below 100");
    if (status >= 200 || status == 101) return {};
    ++interim;
  }
  return fail(Errc::protocol_error, "the server sends interim responses without end");
}

// When the sender gave up and closed the connection, its error is the cause.
Error Exchange::explain(Error error) {
  if (!sender_gave_up_ || !sender_) return error;
  const Result<> sent = sender_->join();
  sender_.reset();
  if (!sent) return sent.error();
  return error;
}

void Exchange::abandon() { sender_.reset(); }

void Exchange::release_if_done() {
  // A source may be waiting for the caller, who must first get what has arrived.
  const bool awaits_source = head_.status < 300 && request_->body_source && sender_ && !sender_->is_done();
  if (link_->reader.body_has_ended() && !awaits_source) release();
}

void Exchange::release() {
  // A server may also answer first and read on, so a request that it accepted is sent to its end.
  const bool is_accepted = head_.status < 300;
  const Duration patience = is_accepted ? Duration::forever() : sender_patience;
  const Result<> sent = sender_ ? with_timeout(patience, [this] { return sender_->join(); }) : Result<>();
  sender_.reset();
  if (!sent && is_accepted && (sender_gave_up_ || !shows_hang_up(sent.error()))) {
    upload_ = fail(sent.error().during("send to", url_.origin()));
  }
  if (sent && head_.keeps_alive && !sender_gave_up_ && !request_->headers.has_token("Connection", "close") &&
      link_->reader.input().buffered().empty()) {
    link_->may_get_stray_body = omits_body(head_, request_->method);
    link_->idle_since = Clock::now();
    pool_->give_back(std::move(link_));
  }
  link_.reset();
}

Result<std::size_t> Exchange::read(std::span<std::byte> into) {
  if (head_.status == 101) return 0;
  if (link_) {
    Result<std::size_t> count = link_->reader.read_body(into);
    if (!count) return fail(explain(std::move(count).error()).during("read from", url_.origin()));
    if (*count != 0 || !link_->reader.body_has_ended()) {
      release_if_done();
      return count;
    }
    release();
  }
  POLDER_TRY(Result<>(upload_));
  return 0;
}

void Exchange::discard_body() {
  if (link_ && body_left() && link_->reader.skip_body(most_discarded)) release_if_done();
}

Result<std::unique_ptr<Stream>> Exchange::take_connection() {
  if (head_.status != 101 || !link_) return fail(Errc::invalid_argument, "the server has not switched protocols");
  if (sender_) POLDER_TRY(sender_->join());
  sender_.reset();
  const std::shared_ptr<Link> link = std::move(link_);
  return std::make_unique<SwitchedStream>(*link->stream, link->reader.input().buffered(), link);
}

}  // namespace polder::http::detail
