#include "http/http1/connection.hpp"

#include "support/linger.hpp"

namespace polder::http::detail {

Connection::Connection(Service& service, Stream& stream, const Caller& caller)
    : service_(service),
      stream_(stream),
      idle_guard_(service, stream),
      reader_(stream, Strictness::request, service.options.max_head_size),
      wire_(stream, reader_, service.options.write_timeout,
            [this] { return !call_.is_refused() && !call_.expects_100_continue() && !service_.is_shutting_down(); }),
      call_(service, wire_, caller) {}

bool Connection::serve(bool yields_to_http2) {
  const ServerOptions& options = service_.options;
  for (Duration timeout = options.header_timeout;; timeout = options.idle_timeout, yields_to_http2 = false) {
    if (unread().empty() && !wait_for_request(timeout)) return false;
    if (!reader_.has_head()) stream_.set_read_deadline(options.header_timeout);
    const Result<> read = wire_.read_request();
    if (read && answer()) continue;
    if (!read && yields_to_http2 && as_text(unread()).starts_with("PRI * HTTP/2.0\r\n")) return true;

    // Blank lines after the last request are not the start of another.
    if (read || read.error() == Errc::cancelled || (unread().empty() && reader_.refusal() == 0)) {
      end();
    } else if (read.error() == Errc::timed_out) {
      refuse(408, Error(Errc::timed_out, "the request took too long to arrive"));
    } else {
      refuse(reader_.refusal() != 0 ? reader_.refusal() : 400, read.error());
    }
    return false;
  }
}

bool Connection::wait_for_request(Duration timeout) {
  reader_.input().trim(most_kept_idle);
  reader_.trailers.clear();
  idle_guard_.begin(timeout);
  const bool has_request = reader_.input().fill().value_or(0) != 0;
  idle_guard_.end();
  return has_request;
}

// Says whether the connection goes on.
bool Connection::answer() {
  if (!reader_.body_has_ended()) stream_.set_read_deadline(Deadline::never());  // `Request` has its own.
  call_.answer();
  if (!wire_.keeps_alive() || call_.is_refused()) return false;
  if (!reader_.body_has_ended()) stream_.set_read_deadline(service_.options.body_timeout);
  wire_.reset();
  return reader_.skip_body(Http1Wire::most_skipped);
}

void Connection::refuse(unsigned status, const Error& cause) {
  call_.refuse(status, cause);
  end();
}

void Connection::end() {
  const bool client_is_done = !call_.is_refused() && !reader_.keeps_alive() && !wire_.has_switched() &&
                              reader_.body_has_ended() && unread().empty();
  if (!client_is_done && !wire_.is_broken()) support::linger(stream_);
}

}  // namespace polder::http::detail
