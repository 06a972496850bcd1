#include <polder/allocating.hpp>
#include <polder/fiber.hpp>
#include <polder/http/url.hpp>

#include "http/message/authority.hpp"
#include "http/message/bodies.hpp"
#include "http/message/decoding.hpp"
#include "http/message/fields.hpp"
#include "http/server/call.hpp"
#include "support/text.hpp"

namespace polder::http {

namespace {

// A client that drips a body would hold its buffer for ever, so only this much progress earns more time.
constexpr std::size_t least_progress = 4096;

// So much of a body counts with its connection's buffers, and spares small requests the server's lock.
constexpr std::size_t uncounted_size = std::size_t{16} * 1024;

Error late_request() { return Error(Errc::timed_out, "the request took too long to arrive"); }

Result<> check_host(const detail::Head& head) {
  std::size_t count = 0;
  for (const auto [name, value] : head.headers) {
    if (support::equals_ignoring_case(name, "Host") && (++count > 1 || !detail::is_authority(value))) {
      return fail(Errc::protocol_error, "the Host header is malformed or repeated");
    }
  }
  if (count == 0 && head.version != Version::http_1_0 && !head.is_from_host)
    return fail(Errc::protocol_error, "the Host header is missing");
  return {};
}

// Turns `http://host/path` into a `Host` and a path, which stays as it was sent. Says whether it was `https`.
Result<bool> split_absolute_target(detail::Head& head) {
  std::string_view rest = head.target;
  const std::string_view scheme = support::take_until(rest, ':');
  const bool is_https = support::equals_ignoring_case(scheme, "https");
  const bool has_scheme = (is_https || support::equals_ignoring_case(scheme, "http")) && rest.starts_with("//");
  rest.remove_prefix(has_scheme ? 2 : 0);
  const std::string_view authority = rest.substr(0, rest.find_first_of("/?"));
  if (!has_scheme || !detail::is_authority(authority))
    return fail(Errc::protocol_error, "the target is neither a path nor an HTTP URL");
  POLDER_TRY(head.headers.set("Host", authority));
  rest.remove_prefix(authority.size());
  head.target = std::string(rest.starts_with('/') ? "" : "/").append(rest);
  return is_https;
}

}  // namespace

Result<> Request::take_target() {
  const auto refuse = [this](unsigned status, std::string_view cause) {
    return call_.blame_client(status, Error(Errc::protocol_error, cause));
  };
  detail::Head& head = call_.wire_.head();
  if (const Result<> checked = check_host(head); !checked) return call_.blame_client(400, checked.error());
  if (target_.contains('#')) return refuse(400, "the target holds a fragment");
  if (!target_.starts_with('/') && (target_ != "*" || method() != "OPTIONS")) {
    const Result<bool> is_https = split_absolute_target(head);
    if (!is_https) return call_.blame_client(400, is_https.error());
    target_ = head.target;
    if (*is_https && !is_secure()) return refuse(421, "an https URL was asked for without TLS");
  }
  path_ = target_.substr(0, target_.find('?'));
  // The parser refuses control characters, so only an escape can bring a NUL.
  if (path_.contains('%')) {
    if (!detail::append_decoded(decoded_path_, path_) || decoded_path_.contains('\0')) {
      return refuse(400, "the path holds a malformed escape or a NUL");
    }
    path_ = decoded_path_;
  }
  rest_of_path_ = path_.substr(1);
  return {};
}

std::string_view Request::method() const { return call_.wire_.head().method; }
Headers& Request::headers() { return call_.wire_.head().headers; }
const Headers& Request::headers() const { return call_.wire_.head().headers; }
const Headers& Request::trailers() const { return call_.wire_.trailers(); }
Version Request::version() const { return call_.wire_.head().version; }
bool Request::is_secure() const { return call_.caller_.is_secure; }
const Security* Request::security() const { return call_.caller_.security; }
std::optional<Address> Request::peer() const { return call_.caller_.address; }
std::optional<std::uint64_t> Request::body_size() const { return call_.exchange_->body_size(); }
bool Request::has_input() { return call_.exchange_->has_input(); }
Result<> Request::wait_for_shutdown() const { return call_.service_.wait_for_shutdown(); }
Trigger Request::when_shutting_down() const { return call_.service_.when_shutting_down(); }

std::optional<std::string> Request::query(std::string_view name) const {
  std::string_view rest = target_;
  support::take_until(rest, '?');
  return find_in_query(rest, name);
}

std::vector<std::string> Request::query_all(std::string_view name) const {
  std::string_view rest = target_;
  support::take_until(rest, '?');
  std::vector<std::string> values;
  while (auto value = detail::take_from_query(rest, name)) values.push_back(*std::move(value));
  return values;
}

std::string_view Request::parameter(std::string_view name) const {
  const auto found = std::ranges::find(parameters_, name, &Headers::Field::name);
  return found == parameters_.end() ? "" : found->value;
}

Result<std::size_t> Request::read(std::span<std::byte> into) {
  return allocating([&]() -> Result<std::size_t> {
    POLDER_TRY(call_.prepare_to_read());
    // A gRPC stream may be quiet for any time, and has a deadline of its own.
    const bool may_be_quiet = version() == Version::http_2 && detail::is_grpc(headers());
    const Duration timeout =
        call_.limits_.body_timeout.value_or(may_be_quiet ? Duration::forever() : call_.service_.options.body_timeout);
    Result<std::size_t> count = with_timeout(timeout, [&] { return call_.exchange_->read(into); });
    if (count || count.error() == Errc::cancelled || count.error() == Errc::out_of_memory) return count;
    if (count.error() == Errc::timed_out) return call_.blame_client(408, late_request());
    return call_.blame_client(count.error() == Errc::too_large ? 431 : 400, count.error());
  });
}

Result<> Request::read_exactly(std::span<std::byte> into) {
  Result<> filled = polder::read_exactly(*this, into);
  // With nothing taken, the handler may just have been looking for another message.
  const bool is_short = !filled && filled.error() == Errc::unexpected_end && filled.error().transferred() != 0;
  return is_short ? call_.blame_client(400, std::move(filled).error()) : filled;
}

Result<std::string> Request::read_up_to(std::size_t size) {
  const Duration timeout = call_.limits_.body_timeout.value_or(call_.service_.options.body_timeout);
  Deadline deadline = timeout;
  std::size_t progress = 0;
  const auto read_in_time = [&](std::span<std::byte> into) -> Result<std::size_t> {
    if (progress >= std::max(least_progress, call_.body_share_.least_progress())) {
      deadline = timeout;
      progress = 0;
    }
    Result<std::size_t> count = with_timeout(deadline, [&] { return read(into); });
    if (!count && count.error() == Errc::timed_out) return call_.blame_client(408, late_request());
    progress += count.value_or(0);
    return count;
  };
  const auto counted = [](std::size_t bytes) { return bytes - std::min(bytes, uncounted_size); };
  const auto make_room = [&](std::size_t room, std::size_t goal) -> Result<> {
    if (counted(room) == 0) return {};
    Result<> grown = with_timeout(timeout, [&] { return call_.body_share_.grow_to(counted(room), counted(goal)); });
    deadline = timeout;
    if (grown || grown.error() != Errc::timed_out) return grown;
    return call_.blame_client(503, Error(Errc::limit_reached, "the server holds too many bodies"));
  };
  Result<std::string> body =
      allocating([&] { return detail::collect(std::ref(read_in_time), body_left(), size, std::ref(make_room)); });
  call_.body_share_.settle(body ? counted(body->capacity()) : 0);
  return body;
}

std::optional<std::uint64_t> Request::body_left() const {
  const std::optional<std::uint64_t> size = body_size();
  return size ? std::optional(*size - std::min(*size, call_.wire_exchange_.bytes_received)) : std::nullopt;
}

Result<std::string> Request::read_body(std::optional<std::size_t> limit) {
  if (!limit) limit = call_.limits_.max_body_size.value_or(call_.service_.options.max_body_size);
  Result<std::string> body =
      detail::collect_whole(body_left(), *limit, [this](std::size_t most) { return read_up_to(most); });
  if (!body && body.error() == Errc::too_large) return call_.blame_client(413, body.error());
  return body;
}

}  // namespace polder::http
