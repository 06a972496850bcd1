#include "http/http1/connection.hpp"

#include "support/linger.hpp"

namespace polder::http::detail {

namespace {

// At shutdown, an idle connection waits this long for a request that is already on its way.
constexpr std::chrono::milliseconds shutdown_idle_timeout(100);

}  // namespace

Connection::Connection(Service& service, Stream& stream, const Caller& caller)
    : service_(service),
      stream_(stream),
      reader_(stream, Strictness::request, service.options.max_head_size),
      wire_(stream, reader_, service.options.write_timeout,
            [this] { return !call_.is_refused() && !call_.expects_100_continue() && !service_.is_shutting_down(); }),
      call_(service, wire_, caller) {}

Connection::Stop Connection::serve(Lasting& lasting, bool yields_to_http2) {
  for (;;) {
    if (const auto stop = unread().empty() ? wait_for_request(lasting) : std::nullopt) return *stop;
    const bool is_first = std::exchange(lasting.is_new, false);
    const Result<> read = read_request();
    if (read && answer()) continue;
    if (!read && is_first && yields_to_http2 && as_text(unread()).starts_with("PRI * HTTP/2.0\r\n")) return Stop::http2;

    // Blank lines after the last request are not the start of another.
    if (read || read.error() == Errc::cancelled || (unread().empty() && reader_.refusal() == 0)) {
      end();
    } else if (read.error() == Errc::timed_out) {
      refuse(408, Error(Errc::timed_out, "the request took too long to arrive"));
    } else {
      refuse(reader_.refusal() != 0 ? reader_.refusal() : 400, read.error());
    }
    return Stop::over;
  }
}

std::optional<Connection::Stop> Connection::wait_for_request(Lasting& lasting) {
  reader_.trailers.clear();
  const Time now = Clock::now();
  const ServerOptions& options = service_.options;
  const Duration timeout = lasting.is_new ? options.header_timeout : options.idle_timeout;
  if (!lasting.due) lasting.due = now + std::min(timeout.value(), Time::max() - now);
  const auto fill = [this] { return reader_.input().fill(); };
  const Result<std::optional<std::size_t>> count = service_.is_shutting_down()
                                                       ? with_timeout(shutdown_idle_timeout, fill)
                                                       : lasting.idler.read(now, *lasting.due, fill);
  if (count && !*count) return Stop::idle;
  lasting.due.reset();
  return count && **count != 0 ? std::nullopt : std::optional(Stop::over);
}

// The stream has a read deadline only inside this call and the next. `Request` has timeouts of its own.
Result<> Connection::read_request() {
  if (reader_.has_head()) return wire_.read_request();
  stream_.set_read_deadline(service_.options.header_timeout);
  Result<> read = wire_.read_request();
  stream_.set_read_deadline(Deadline::never());
  return read;
}

// Says whether the connection goes on.
bool Connection::answer() {
  call_.answer();
  if (!wire_.keeps_alive() || call_.is_refused()) return false;
  wire_.reset();
  if (reader_.body_has_ended()) return true;
  stream_.set_read_deadline(service_.options.body_timeout);
  const bool has_skipped = reader_.skip_body(Http1Wire::most_skipped);
  stream_.set_read_deadline(Deadline::never());
  return has_skipped;
}

void Connection::refuse(unsigned status, const Error& cause) {
  call_.refuse(status, cause);
  end();
}

void Connection::end() {
  wire_.send_held();
  const bool client_is_done = !call_.is_refused() && !reader_.keeps_alive() && !wire_.has_switched() &&
                              reader_.body_has_ended() && unread().empty();
  if (!client_is_done && !wire_.is_broken()) support::linger(stream_);
}

}  // namespace polder::http::detail
