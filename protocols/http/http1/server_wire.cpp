#include "http/http1/server_wire.hpp"

#include "http/http1/switched_stream.hpp"
#include "http/message/fields.hpp"
#include "support/text.hpp"

namespace polder::http::detail {

namespace {

// For HTTP/1.0, only a reset can show that a body of unknown size is cut short. A stream that has none holds
// back this much, so that a failure can still become a 500.
constexpr std::size_t most_held_without_reset = std::size_t{1024} * 1024;

void append_status_line(std::string& head, unsigned status) {
  if (status == 200) return support::append_all(head, "HTTP/1.1 200 OK\r\n");
  support::append_all(head, "HTTP/1.1 ", support::Digits(status).view(), " ", reason_phrase(status), "\r\n");
}

}  // namespace

Result<> Http1Wire::read_request() {
  POLDER_TRY(reader_.read_request(head_));
  can_skip_rest_ = reader_.body_left().value_or(0) <= most_skipped;
  return {};
}

void Http1Wire::reset() {
  stage_ = Stage::blank;
  has_sent_zero_ = false;
  output_.restart();
  clear_and_trim(head_.method);
  clear_and_trim(head_.target);
  head_.headers.clear();
  head_.version = Version::http_1_1;
  head_.body_size.reset();
}

Result<std::size_t> Http1Wire::read(std::span<std::byte> into) {
  Result<std::size_t> count = reader_.read_body(into);
  can_skip_rest_ = reader_.body_left().value_or(0) <= most_skipped;
  return count;
}

Result<> Http1Wire::wait_for_input() {
  POLDER_TRY(stream_.wait_readable());
  return {};
}

// A client that has left looks like one that has half-closed, until a byte makes its host send a reset.
Result<> Http1Wire::wait_until_gone(Mutex& output_turn) {
  const auto check_unswitched = [this] { return has_switched() ? fail(Errc::closed) : Result<>(); };
  POLDER_TRY(check_unswitched());
  POLDER_TRY_ASSIGN(const HangUp seen, stream_.wait_for_hang_up(HangUp::input));
  if (seen == HangUp::input) {
    POLDER_TRY_ASSIGN(auto turn, output_turn.acquire());
    POLDER_TRY(check_unswitched());
    if (Result<> sent = send_something(); !sent) return sent.error() == Errc::cancelled ? sent : Result<>();
    turn.unlock();
    POLDER_TRY(stream_.wait_for_hang_up(HangUp::both));
  }
  return check_unswitched();  // From then on the handler reads the stream, and learns from that.
}

// Every response starts with the same letter, and a chunk's size may start with a zero.
Result<> Http1Wire::send_something() {
  if (!output_.is_committed()) return output_.send_first_byte('H');
  has_sent_zero_ = stage_ == Stage::chunked;
  if (has_sent_zero_) output_.pending() += '0';
  return output_.flush();
}

Result<> Http1Wire::send_interim(unsigned status, const Headers& headers) {
  if (output_.is_committed()) return {};
  std::string message;
  append_status_line(message, status);
  append_fields(message, headers);
  return output_.send_ahead(message.append("\r\n"));
}

void Http1Wire::settle_connection_field(Headers& headers) const {
  if (keeps_alive_ && head_.version != Version::http_1_0) return;
  const bool offers_upgrade = headers.has_token("Connection", "upgrade");
  headers.remove("Connection");
  if (offers_upgrade) TrustedFields::add(headers, "Connection", "Upgrade");
  TrustedFields::add(headers, "Connection", keeps_alive_ ? "keep-alive" : "close");
}

Result<> Http1Wire::begin(ResponseHead head) {
  Headers& headers = head.headers;
  Stage framing = head_.version == Version::http_1_0 ? Stage::until_close : Stage::chunked;
  if (head.body_size && (framing == Stage::until_close || head.status == 205 || !headers.get("Trailer")))
    framing = Stage::sized;
  const Stage stage = has_body(head.status, head_.method) ? framing : Stage::bodiless;
  stage_ = stage;
  if (stage == Stage::until_close && !stream_.can_abort()) output_.batch_size = most_held_without_reset;
  keeps_alive_ = stage != Stage::until_close && reader_.keeps_alive() && can_skip_rest_ &&
                 !headers.has_token("Connection", "close") && can_go_on_();
  settle_connection_field(headers);

  std::string& text = output_.pending();
  append_status_line(text, head.status);
  append_fields(text, headers);
  if (!headers.get("Date")) append_field(text, "Date", date_.now());
  framing_start_ = text.size();
  if (!is_bodiless(head.status) && framing == Stage::chunked) text += "Transfer-Encoding: chunked\r\n";
  if (!is_bodiless(head.status) && framing == Stage::sized)
    append_field(text, "Content-Length", support::Digits(*head.body_size).view());
  support::append_all(text, "\r\n");
  body_start_ = text.size();
  return {};
}

Result<> Http1Wire::write_file(File& file, std::uint64_t offset, std::uint64_t length) {
  return stage_ == Stage::chunked ? Wire::write_file(file, offset, length) : output_.write_file(file, offset, length);
}

// Only chunks can be followed by trailers.
Result<> Http1Wire::chunk_after_all() {
  if (output_.is_committed()) {
    return fail(Errc::invalid_argument,
                "the trailers came too late for a body of known size; name them in a Trailer header");
  }
  const std::string body = output_.pending().substr(body_start_);
  output_.pending().replace(framing_start_, std::string::npos, "Transfer-Encoding: chunked\r\n\r\n");
  stage_ = Stage::chunked;
  return output_.write_chunk(as_bytes(body));
}

Result<> Http1Wire::end(Headers& trailers) {
  if (!trailers.empty() && stage_ == Stage::sized && head_.version != Version::http_1_0) POLDER_TRY(chunk_after_all());
  if (stage_ == Stage::chunked) {
    append_fields(output_.pending().append("0\r\n"), trailers);
    output_.pending() += "\r\n";
  }
  const bool is_pipelined = keeps_alive_ && reader_.body_has_ended() && !reader_.input().buffered().empty();
  POLDER_TRY(is_pipelined ? output_.hold() : output_.flush());
  stage_ = Stage::ended;
  return {};
}

void Http1Wire::retract() {
  output_.pending().clear();
  stage_ = Stage::blank;
}

// The other framings show by themselves that they are cut short, and a reset could destroy what is on its way.
void Http1Wire::cut() {
  send_held();
  if (stage_ == Stage::until_close) stream_.abort();
  // Some clients take a last line of "0" for the last chunk.
  if (stage_ == Stage::chunked && has_sent_zero_ && output_.write(as_bytes("1\r\n")))
    static_cast<void>(output_.flush());
  if (!has_switched()) stage_ = Stage::cut;
}

Result<std::unique_ptr<Stream>> Http1Wire::switch_protocol(const Headers& headers) {
  if (!reader_.body_has_ended())
    return fail(Errc::protocol_error, "a request that switches protocols must have been read whole");
  stage_ = Stage::switched;
  append_status_line(output_.pending(), 101);
  append_fields(output_.pending(), headers);
  output_.pending() += "\r\n";
  POLDER_TRY(output_.flush());
  auto switched = std::make_unique<SwitchedStream>(stream_, reader_.input().buffered());
  // The handler may keep the connection for hours.
  reader_.input().consume(SIZE_MAX);
  reader_.input().trim(0);
  output_.pending().shrink_to_fit();
  return switched;
}

}  // namespace polder::http::detail
