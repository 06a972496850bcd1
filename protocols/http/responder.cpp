#include "http/responder.hpp"

#include <ctime>

#include "http/fields.hpp"
#include "http/switched_stream.hpp"
#include "support/text.hpp"

namespace polder::http {

namespace {

std::unexpected<Error> misuse(std::string_view cause) { return fail(Errc::invalid_argument, cause); }

bool allows_body(unsigned status) { return status != 204 && status != 304; }

}  // namespace

namespace detail {

void Responder::reset() {
  stage_ = Stage::blank;
  response_.status_ = 200;
  response_.headers_.clear();
}

void Responder::invite_body() {
  constexpr std::string_view line = "HTTP/1.1 100 Continue\r\n\r\n";
  if (stage_ == Stage::blank) {
    output_.pending() += line;
  } else if (output_.writes() == writes_at_start_) {
    output_.pending().insert(start_, line);
    start_ += line.size();
  }
}

bool Responder::retract() {
  if (stage_ != Stage::blank) {
    if (output_.writes() != writes_at_start_) return false;
    output_.pending().resize(start_);
  }
  reset();
  return true;
}

void Responder::append_status_line(unsigned status) {
  std::string& head = output_.pending();
  start_ = head.size();
  writes_at_start_ = output_.writes();
  if (status == 200) {
    support::append_all(head, "HTTP/1.1 200 OK\r\n");
    return;
  }
  head.append("HTTP/1.1 ").append(std::to_string(status)).append(" ").append(reason_phrase(status)).append("\r\n");
}

Result<> Responder::begin(std::optional<std::uint64_t> length, std::string_view content_type) {
  const unsigned status = response_.status_;
  const Head& request = reader_.head();
  Headers& headers = response_.headers_;
  if (stage_ != Stage::blank) return misuse("the response's body has already begun");
  if (status < 200 || status > 599) return misuse("a response's status must be from 200 to 599");
  if (std::ranges::any_of(content_type, support::is_control)) POLDER_TRY(check_field("Content-Type", content_type));

  const Stage framing = length ? Stage::sized : request.is_http_1_0 ? Stage::until_close : Stage::chunked;
  stage_ = allows_body(status) && std::string_view(request.method) != "HEAD" ? framing : Stage::bodiless;
  left_ = length.value_or(0);
  discarded_ = 0;
  keeps_alive_ = stage_ != Stage::until_close && !headers.has_token("Connection", "close") && can_go_on_();
  if (!keeps_alive_ || request.is_http_1_0) headers.remove("Connection");

  append_status_line(status);
  std::string& head = output_.pending();
  append_fields(head, headers);
  if (!headers.get("Date")) {
    const std::chrono::sys_seconds now{std::chrono::seconds(std::time(nullptr))};
    if (now != date_.time()) date_ = DateText(now);
    append_field(head, "Date", date_.view());
  }
  if (!keeps_alive_ || request.is_http_1_0) append_field(head, "Connection", keeps_alive_ ? "keep-alive" : "close");
  if (allows_body(status)) {
    if (!content_type.empty() && !headers.get("Content-Type")) append_field(head, "Content-Type", content_type);
    if (framing == Stage::chunked) head += "Transfer-Encoding: chunked\r\n";
    if (length) append_field(head, "Content-Length", support::Digits(*length).view());
  }
  support::append_all(head, "\r\n");
  return {};
}

Result<> Responder::begin_stream() {
  if (stage_ == Stage::switched) return misuse("the connection has switched protocols");
  if (stage_ != Stage::blank) return {};
  const auto declared = response_.headers_.get("Content-Length");
  const auto length = support::parse_unsigned(declared.value_or(""));
  if (declared && !length) return misuse("the response's Content-Length is not a number");
  // With no type, a browser would guess, and could take a user's text for a page.
  return begin(length, "application/octet-stream");
}

Result<> Responder::finish() {
  if (stage_ == Stage::blank) POLDER_TRY(response_.headers_.get("Content-Length") ? begin_stream() : begin(0));
  if (stage_ == Stage::sized && left_ != 0) return misuse("the response's body is shorter than its Content-Length");
  if (stage_ == Stage::chunked) output_.end_chunks();
  return {};
}

}  // namespace detail

using detail::Responder;

Result<> Response::send(std::string_view body, std::string_view content_type) {
  POLDER_TRY(responder_.begin(body.size(), content_type));
  return write(body);
}

Result<> Response::send_status(unsigned status, std::string_view explanation) {
  set_status(status);
  headers_.remove("Content-Type");
  return send(std::string(explanation.empty() ? reason_phrase(status) : explanation) + "\n");
}

Result<> Response::send_file(File& file, std::uint64_t offset, std::uint64_t length) {
  POLDER_TRY(responder_.begin(length, "application/octet-stream"));
  if (responder_.stage_ == Responder::Stage::bodiless) return {};
  POLDER_TRY(responder_.output_.write_file(file, offset, length));
  responder_.left_ = 0;
  return {};
}

Result<> Response::redirect(std::string_view location, unsigned status) {
  POLDER_TRY(headers_.set("Location", location));
  return send_status(status);
}

Result<> Response::write(Bytes bytes) {
  POLDER_TRY(responder_.begin_stream());
  switch (responder_.stage_) {
    case Responder::Stage::bodiless:
      // The head goes out when it would have with the body, or an endless stream would never wait or fail.
      responder_.discarded_ += bytes.size();
      return responder_.discarded_ >= detail::Output::batch_size ? flush() : Result<>();
    case Responder::Stage::answered_head:
      return fail(Errc::closed, "this response has no body");
    case Responder::Stage::chunked:
      return responder_.output_.write_chunk(bytes);
    case Responder::Stage::sized:
      if (bytes.size() > responder_.left_) return misuse("the response's body is longer than its Content-Length");
      responder_.left_ -= bytes.size();
      [[fallthrough]];
    default:
      return responder_.output_.write(bytes);
  }
}

Result<> Response::flush() {
  POLDER_TRY(responder_.begin_stream());
  if (responder_.stage_ == Responder::Stage::bodiless) responder_.stage_ = Responder::Stage::answered_head;
  return responder_.output_.flush();
}

Result<std::unique_ptr<Stream>> Response::switch_protocol(std::string_view protocol) {
  detail::MessageReader& reader = responder_.reader_;
  if (responder_.stage_ != Responder::Stage::blank) return misuse("the response's body has already begun");
  if (reader.head().is_http_1_0 || !reader.body_has_ended()) {
    return fail(Errc::protocol_error, "to switch protocols, a request must be HTTP/1.1 and have been read whole");
  }
  POLDER_TRY(headers_.set("Upgrade", protocol));
  POLDER_TRY(headers_.set("Connection", "Upgrade"));
  responder_.stage_ = Responder::Stage::switched;
  responder_.keeps_alive_ = false;
  responder_.append_status_line(status_ = 101);
  detail::append_fields(responder_.output_.pending(), headers_);
  responder_.output_.pending() += "\r\n";
  POLDER_TRY(responder_.output_.flush());
  return std::make_unique<detail::SwitchedStream>(responder_.stream_, reader.input().buffered());
}

}  // namespace polder::http
