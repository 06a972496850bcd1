#include "http/message/fields.hpp"
#include "http/server/call.hpp"
#include "support/text.hpp"

namespace polder::http {

using detail::misuse;

namespace {

// With no type, a browser would guess, and could take a user's text for a page.
constexpr std::string_view type_of_unknown = "application/octet-stream";

}  // namespace

void Response::reset() {
  status_ = 200;
  expected_status_ = 0;
  failure_status_ = 500;
  has_begun_ = false;
  trailers_.clear();
}

void Response::set_status(unsigned status) {
  status_ = status;
  expected_status_ = 0;
}

unsigned Response::status() const { return expected_status_ != 0 ? expected_status_ : status_; }

std::unexpected<Error> Response::fail_with(unsigned status, Error error) {
  failure_status_ = status;
  return fail(std::move(error));
}

void Response::wrap(std::unique_ptr<Filter> filter) { call_.add_filter(std::move(filter)); }
void Response::observe(Observer observer) { call_.observers_.push_back(std::move(observer)); }

Result<> Response::begin(std::optional<std::uint64_t> size, std::string_view content_type) {
  if (has_begun_) return misuse("the response's body has already begun");
  if (const auto own = headers_.get("Content-Type")) {
    if (own->empty()) headers_.remove("Content-Type");
  } else if (!content_type.empty() && !detail::is_bodiless(status_)) {
    if (std::ranges::any_of(content_type, support::is_control))
      POLDER_TRY(detail::check_field("Content-Type", content_type));
    detail::TrustedFields::add(headers_, "Content-Type", content_type);
  }
  if (!trailers_.empty() && !headers_.get("Trailer")) {
    for (const Headers::Field trailer : trailers_) POLDER_TRY(headers_.add("Trailer", trailer.name));
  }
  if (!call_.time_limits_.empty() && headers_.get("Content-Type").value_or("").starts_with("text/event-stream"))
    call_.begin_long_stream();
  POLDER_TRY(call_.exchange_->begin({status_, headers_, size}));
  has_begun_ = call_.has_unflushed_output_ = true;
  expected_status_ = 0;
  left_ = call_.wire_exchange_.omits_body() ? std::nullopt : size;
  return {};
}

Result<> Response::begin_stream() {
  if (call_.has_switched_) return misuse("the connection has switched protocols");
  if (has_begun_) return {};
  const auto declared = headers_.get("Content-Length");
  const auto size = support::parse_unsigned(declared.value_or(""));
  if (declared && !size) return misuse("the response's Content-Length is not a number");
  return begin(size, type_of_unknown);
}

Result<> Response::put(Bytes bytes) {
  POLDER_TRY(detail::spend(left_, bytes.size()));
  call_.has_unflushed_output_ = true;
  return call_.exchange_->write(bytes);
}

Result<> Response::finish() {
  if (!has_begun_) POLDER_TRY(headers_.get("Content-Length") ? begin_stream() : begin(0, {}));
  POLDER_TRY(detail::check_spent(left_));
  return call_.exchange_->end(trailers_);
}

Result<> Response::send(std::string_view body, std::string_view content_type) {
  return call_.in_output_turn([&]() -> Result<> {
    POLDER_TRY(begin(body.size(), content_type));
    return put(as_bytes(body));
  });
}

Result<> Response::send_status(unsigned status, std::string_view explanation) {
  set_status(status);
  headers_.remove("Content-Type");
  return allocating(
      [&] { return send(std::string(explanation.empty() ? reason_phrase(status) : explanation) + "\n"); });
}

Result<> Response::send_file(File& file, std::uint64_t offset, std::uint64_t length) {
  return call_.in_output_turn([&]() -> Result<> {
    POLDER_TRY(begin(length, type_of_unknown));
    if (!call_.wire_exchange_.omits_body()) POLDER_TRY(call_.exchange_->write_file(file, offset, length));
    left_ = 0;
    return {};
  });
}

Result<> Response::redirect(std::string_view location, unsigned status) {
  POLDER_TRY(headers_.set("Location", location));
  return send_status(status);
}

Result<> Response::write(Bytes bytes) {
  return call_.in_output_turn([&]() -> Result<> {
    POLDER_TRY(begin_stream());
    return put(bytes);
  });
}

Result<> Response::flush() {
  return call_.in_output_turn([&]() -> Result<> {
    POLDER_TRY(begin_stream());
    POLDER_TRY(call_.exchange_->flush());
    call_.has_unflushed_output_ = false;
    return {};
  });
}

Result<> Response::send_interim(unsigned status, const Headers& headers) {
  if (status < 100 || status > 199 || status == 101) return misuse("an interim status is from 100 to 199, and not 101");
  return call_.in_output_turn([&]() -> Result<> {
    // A client gets `100 Continue` once, and only if it has asked.
    if (call_.request_.is_http_1_0() || (status == 100 && !call_.expects_100_continue_.exchange(false))) return {};
    return call_.wire_.send_interim(status, headers);
  });
}

Result<std::unique_ptr<Stream>> Response::switch_protocol(std::string_view protocol) {
  return call_.in_output_turn([&]() -> Result<std::unique_ptr<Stream>> {
    if (has_begun_) return misuse("the response's body has already begun");
    if (protocol.empty()) return misuse("switch_protocol needs the protocol's name");
    if (!call_.wire_.can_switch())
      return call_.blame_client(501, Error(Errc::not_supported, "this server's host cannot switch protocols"));
    POLDER_TRY(headers_.set("Upgrade", protocol));
    POLDER_TRY(headers_.set("Connection", "Upgrade"));
    const detail::Head& request = call_.wire_.head();
    if (request.version != Version::http_1_1 || !detail::asks_to_upgrade(request.headers, protocol)) {
      return call_.blame_client(
          426, Error(Errc::protocol_error, "this takes an HTTP/1.1 request with Upgrade: " + std::string(protocol)));
    }
    Result<std::unique_ptr<Stream>> stream = call_.wire_.switch_protocol(headers_);
    if (!stream && stream.error() == Errc::protocol_error) return call_.blame_client(400, stream.error());
    if (stream) {
      has_begun_ = call_.has_switched_ = true;
      call_.wire_exchange_.status = status_ = 101;
      call_.begin_long_stream();
    }
    return stream;
  });
}

}  // namespace polder::http
