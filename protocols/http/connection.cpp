#include "http/connection.hpp"

#include <cstdio>
#include <polder/catching.hpp>
#include <polder/fiber.hpp>
#include <polder/http/url.hpp>

#include "http/decoding.hpp"
#include "support/linger.hpp"
#include "support/text.hpp"

namespace polder::http {

namespace detail {

namespace {

// At shutdown, an idle connection waits this long for a request that is already on its way.
constexpr std::chrono::milliseconds last_call(100);

// To keep a connection, the server reads and drops up to this much of a body that its handler left.
constexpr std::uint64_t most_skipped = std::uint64_t{256} * 1024;

// The client chose `text`, so it may hold bytes that a terminal would act on.
std::string printable(std::string_view text) {
  std::string shown(text.substr(0, 200));
  std::ranges::replace_if(shown, [](char letter) { return static_cast<unsigned char>(letter) > 0x7E; }, '?');
  return shown;
}

Result<> check_host(const Head& head) {
  std::size_t count = 0;
  for (std::size_t index = 0; index < head.headers.size(); ++index) {
    const auto [name, value] = head.headers[index];
    if (!support::equals_ignoring_case(name, "Host")) continue;
    if (++count > 1 || !(value.empty() || support::is_made_of(value, ".:-_[]%~"))) {
      return fail(Errc::protocol_error, "the Host header is malformed or repeated");
    }
  }
  if (count == 0 && !head.is_http_1_0) return fail(Errc::protocol_error, "the Host header is missing");
  return {};
}

}  // namespace

// Against `wait_for_request`: each side sets its own flag and then reads the other's, so one of them
// sees both and shortens the wait.
void Service::begin_shutdown() {
  const std::lock_guard guard(lock_);
  is_shutting_down_ = true;
  for (Connection* connection : connections_) {
    if (connection->is_idle_) connection->stream_.set_read_deadline(last_call);
  }
}

void Service::report(const Error& error) const {
  const Result<> told = catching([&]() -> Result<> {
    if (!options.on_error) return fail(error);
    options.on_error(error);
    return {};
  });
  if (!told) std::fprintf(stderr, "polder: %s\n", told.error().message().c_str());
}

Connection::Connection(Service& service, Stream& stream, const TcpStream* socket)
    : service_(service),
      stream_(stream),
      socket_(socket),
      reader_(stream, service.options.max_head_size, [this] { return prepare_to_wait(); }),
      responder_(stream, reader_, service.options.write_timeout, [this] { return can_go_on(); }) {
  const std::lock_guard guard(service_.lock_);
  place_ = service_.connections_.insert(service_.connections_.end(), this);
}

Connection::~Connection() {
  const std::lock_guard guard(service_.lock_);
  service_.connections_.erase(place_);
}

void Connection::serve() {
  for (Duration patience = service_.options.header_timeout;; patience = service_.options.idle_timeout) {
    // The next handler may wait for long, or be cancelled, and must not hold back a finished answer.
    if (!responder_.output().flush()) return;
    if (reader_.input().buffered().empty() && !wait_for_request(patience)) return;
    if (const Result<> head = read_head(); !head) {
      if (refusal_ == 0) return end();
      return refuse(refusal_, head.error().message());
    }
    if (!answer()) return end();
  }
}

bool Connection::wait_for_request(Duration patience) {
  stream_.set_read_deadline(patience);
  is_idle_ = true;
  if (service_.is_shutting_down_) stream_.set_read_deadline(last_call);
  const bool has_request = reader_.input().fill().value_or(0) != 0;
  is_idle_ = false;
  // Waits out `begin_shutdown`, which could otherwise cut a deadline that is meant for this request.
  if (service_.is_shutting_down_) const std::lock_guard guard(service_.lock_);
  return has_request;
}

Result<> Connection::prepare_to_wait() {
  POLDER_TRY(responder_.output().flush());
  if (awaited_ == Awaited::head && !fixed_deadline_) fixed_deadline_ = service_.options.header_timeout;
  stream_.set_read_deadline(fixed_deadline_ ? *fixed_deadline_ : service_.options.body_timeout);
  return {};
}

// With a status of zero, it picks the one that fits the error, if any does.
std::unexpected<Error> Connection::blame_client(unsigned status, const Error& error) {
  if (status == 0) status = reader_.refusal();
  if (status == 0 && error == Errc::timed_out) status = 408;
  if (status == 0 && error != Errc::cancelled) status = 400;
  refusal_ = status;
  Error cause = status == 408 ? Error(Errc::timed_out, "the request took too long to arrive") : error;
  refusal_cause_ = cause.message();
  return fail(std::move(cause));
}

Result<> Connection::read_head() {
  Head& head = reader_.head();
  awaited_ = Awaited::head;
  fixed_deadline_.reset();
  if (const Result<> read = reader_.read_request(); !read) {
    // Blank lines after the last request are not the start of another.
    return reader_.input().buffered().empty() && reader_.refusal() == 0 ? read : blame_client(0, read.error());
  }
  awaited_ = Awaited::body;
  fixed_deadline_.reset();

  if (request_.method() == "CONNECT")
    return blame_client(501, Error(Errc::protocol_error, "this server is not a proxy"));
  if (const Result<> valid = read_target(); !valid) return blame_client(400, valid.error());
  const auto expected = head.is_http_1_0 ? std::nullopt : head.headers.get("Expect");
  if (expected && !support::equals_ignoring_case(*expected, "100-continue")) {
    return blame_client(417, Error(Errc::protocol_error, "the only expectation here is 100-continue"));
  }
  owes_invitation_ = expected && !reader_.body_has_ended();
  return {};
}

Result<> Connection::read_target() {
  Head& head = reader_.head();
  POLDER_TRY(check_host(head));
  if (head.target.contains('#')) return fail(Errc::protocol_error, "the target holds a fragment");
  if (!head.target.starts_with('/') && (head.target != "*" || head.method != "OPTIONS")) {
    POLDER_TRY_ASSIGN(const Url url, Url::parse(head.target));
    POLDER_TRY(head.headers.set("Host", url.authority()));
    head.target = url.target;
  }
  request_.target_ = head.target;
  request_.path_ = request_.target_.substr(0, request_.target_.find('?'));
  // The parser refuses control characters, so only an escape can bring a NUL.
  if (request_.path_.contains('%')) {
    decoded_path_.clear();
    if (!append_decoded(decoded_path_, request_.path_) || decoded_path_.contains('\0')) {
      return fail(Errc::protocol_error, "the path holds a malformed escape or a NUL");
    }
    request_.path_ = decoded_path_;
  }
  request_.rest_of_path_ = request_.path().substr(1);
  request_.parameters_.clear();
  return {};
}

bool Connection::can_go_on() {
  return reader_.head().keeps_alive && refusal_ == 0 && !owes_invitation_ && !service_.is_shutting_down_ &&
         reader_.body_left().value_or(0) <= most_skipped;
}

Result<> Connection::run_handler() {
  POLDER_TRY(catching([this] { return service_.handler(request_, responder_.response()); }));
  return responder_.finish();
}

// Says whether the connection goes on.
bool Connection::answer() {
  responder_.reset();
  if (const Result<> handled = run_handler(); !handled && !answer_failure(handled.error())) return false;
  if (!responder_.keeps_alive() || refusal_ != 0) return false;
  if (!reader_.body_has_ended()) fixed_deadline_ = service_.options.body_timeout;
  return reader_.skip_body(most_skipped);
}

bool Connection::answer_failure(const Error& error) {
  if (responder_.has_answered_head() && error == Errc::closed) return true;
  // What any client can cause is not reported, or any client could fill the log.
  const bool is_routine = refusal_ != 0 || responder_.output().has_failed() || is_cancelled();
  if (!is_routine) service_.report(error.during(request_.method(), printable(request_.target())));
  if (!responder_.retract()) return false;
  Response& response = responder_.response();
  return (refusal_ != 0 ? response.send_status(refusal_, refusal_cause_) : response.send_status(500)).has_value();
}

void Connection::refuse(unsigned status, std::string_view cause) {
  refusal_ = status;
  responder_.reset();
  if (responder_.response().send_status(status, cause)) end();
}

void Connection::end() {
  if (!responder_.output().flush()) return;
  const bool client_is_done = refusal_ == 0 && !reader_.head().keeps_alive && !responder_.has_switched() &&
                              reader_.body_has_ended() && reader_.input().buffered().empty();
  if (!client_is_done) support::linger(stream_);
}

}  // namespace detail

std::string_view Request::method() const { return connection_.reader_.head().method; }
Headers& Request::headers() { return connection_.reader_.head().headers; }
const Headers& Request::headers() const { return connection_.reader_.head().headers; }
bool Request::is_http_1_0() const { return connection_.reader_.head().is_http_1_0; }
bool Request::is_secure() const { return static_cast<bool>(connection_.service_.options.secure); }
std::optional<std::uint64_t> Request::body_size() const { return connection_.reader_.head().body_size; }

std::optional<Address> Request::peer() const {
  if (!connection_.socket_) return std::nullopt;
  const Result<Address> address = connection_.socket_->peer_address();
  return address ? std::optional(*address) : std::nullopt;
}

std::optional<std::string> Request::query(std::string_view name) const {
  std::string_view rest = target_;
  support::take_until(rest, '?');
  return find_in_query(rest, name);
}

std::string_view Request::parameter(std::string_view name) const {
  const auto found = std::ranges::find(parameters_, name, &Headers::Field::name);
  return found == parameters_.end() ? "" : found->value;
}

Result<std::size_t> Request::read(std::span<std::byte> into) {
  if (std::exchange(connection_.owes_invitation_, false)) connection_.responder_.invite_body();
  Result<std::size_t> count = connection_.reader_.read_body(into);
  if (!count) return connection_.blame_client(0, count.error());
  return count;
}

Result<std::string> Request::read_body(std::optional<std::size_t> limit) {
  // A client that drips a body would hold its buffer for ever, so only real progress earns more time.
  constexpr std::size_t least_progress = 4096;
  const ServerOptions& options = connection_.service_.options;
  std::size_t progress = least_progress;
  const auto read_in_time = [&](std::span<std::byte> into) {
    if (progress >= least_progress) {
      connection_.fixed_deadline_ = options.body_timeout;
      progress = 0;
    }
    Result<std::size_t> count = read(into);
    progress += count.value_or(0);
    return count;
  };
  Result<std::string> body = detail::read_whole_body(std::ref(read_in_time), connection_.reader_.body_left(),
                                                     limit.value_or(options.max_body_size));
  connection_.fixed_deadline_.reset();
  if (!body && connection_.refusal_ == 0 && body.error() == Errc::too_large) {
    return connection_.blame_client(413, body.error());
  }
  return body;
}

}  // namespace polder::http
