// The client's policy: what to add to a request, when to retry, and how to follow a redirect.
#include <polder/fiber.hpp>

#include "http/client/fetch.hpp"
#include "http/http2/field_list.hpp"
#include "http/message/authority.hpp"
#include "http/message/bodies.hpp"
#include "http/message/fields.hpp"
#include "support/guarded.hpp"
#include "support/text.hpp"

namespace polder::http {

using detail::Fetch;
using detail::Retry;

namespace {

// For a request that a server keeps turning away unseen. The pause doubles after the second.
constexpr unsigned most_attempts = 8;
constexpr std::chrono::milliseconds first_retry_pause(10);
// Fewer if it has never taken a connection, so that one which is down is soon reported.
constexpr unsigned most_dials = 3;

// Decides whether a request goes again.
class Retries {
 public:
  explicit Retries(std::string_view method) : may_repeat_(detail::is_idempotent(method)) {}

  /// Whether it could go again although the server may have processed it.
  [[nodiscard]] bool may_repeat() const { return may_repeat_; }

  [[nodiscard]] bool allow(Retry retry) {
    if (retry == Retry::never || (retry == Retry::if_idempotent && !std::exchange(may_repeat_, false))) return false;
    if (retry != Retry::as_a_dial) limit_ = most_attempts;
    return ++failures_ < limit_;
  }

  [[nodiscard]] Result<> pause() const {
    return failures_ > 1 ? sleep(first_retry_pause * (1U << (failures_ - 2))) : Result<>();
  }

 private:
  bool may_repeat_;
  unsigned failures_ = 0;
  unsigned limit_ = most_dials;
};

// One that HTTP/2 could not carry can still go by HTTP/1.1, unless the caller insists.
std::optional<Version> version_for(const ClientRequest& request, const Url& url, const ClientOptions& options) {
  if (request.version || options.version) return request.version ? request.version : options.version;
  if (!url.is_secure || detail::check_field_sizes(request.headers, request.target)) return std::nullopt;
  return Version::http_1_1;
}

Result<std::unique_ptr<Fetch>> send_once(const std::shared_ptr<detail::Pool>& pool,
                                         const std::shared_ptr<const ClientRequest>& request, const Url& url) {
  detail::Need need{url, version_for(*request, url, pool->options), detail::asks_to_upgrade(request->headers)};
  std::unique_ptr<Fetch> fetch;
  for (Retries retries(request->method);; need.is_fresh = true) {
    POLDER_TRY(retries.pause());
    Result<std::unique_ptr<detail::Transfer>> transfer = pool->start_transfer(need);
    if (!transfer) {
      if (detail::was_turned_away(transfer.error()) && retries.allow(Retry::as_a_dial)) continue;
      return fail(std::move(transfer).error());
    }
    fetch = std::make_unique<Fetch>(pool, *std::move(transfer), request, url, std::move(fetch));
    const Result<> started = fetch->start();
    // Some servers send 408 as they close an idle connection.
    const bool is_stale = started && fetch->head().status == 408 && fetch->was_idle() && !request->body_source;
    if (started && !(is_stale && retries.may_repeat())) return fetch;
    if (!retries.allow(fetch->give_up(started))) POLDER_TRY(Result<>(started));
  }
}

bool is_redirect(unsigned status) { return (status >= 301 && status <= 303) || status == 307 || status == 308; }

bool becomes_get(unsigned status, std::string_view method) {
  return status == 303 ? method != "HEAD" : status <= 302 && method == "POST";
}

void redirect(ClientRequest& request, bool drops_body, bool leaves_origin) {
  request.target.clear();
  if (drops_body) {
    request = {.headers = std::move(request.headers),
               .version = request.version,
               .header_timeout = request.header_timeout,
               .body_timeout = request.body_timeout,
               .on_interim = std::move(request.on_interim)};
    for (const auto* name : {"Content-Type", "Content-Encoding", "Content-Language", "Expect", "Trailer"})
      request.headers.remove(name);
  }
  if (leaves_origin) {
    for (const auto* name : {"Authorization", "Proxy-Authorization", "Cookie", "Host"}) request.headers.remove(name);
  }
}

// From here on the rules for that header protect them.
Result<> move_credentials(Url& url, Headers& headers) {
  const std::string credentials = std::exchange(url.credentials, {});
  if (credentials.empty() || headers.get("Authorization")) return {};
  return headers.set("Authorization", detail::basic_authorization(credentials));
}

// Keeps `url` at the place that it is asking, for the caller's message.
Result<std::unique_ptr<Fetch>> follow(const std::shared_ptr<detail::Pool>& pool,
                                      const std::shared_ptr<ClientRequest>& request, Url& url) {
  for (unsigned redirects = 0;; ++redirects) {
    POLDER_TRY(move_credentials(url, request->headers));
    POLDER_TRY_ASSIGN(auto fetch, send_once(pool, request, url));
    const unsigned status = fetch->head().status;
    if (!request->follows_redirects || !is_redirect(status)) return fetch;
    const auto location = fetch->head().headers.get("Location");
    const bool drops_body = becomes_get(status, request->method);
    if (!location || (request->body_source && !drops_body)) return fetch;
    if (redirects == pool->options.max_redirects) {
      return fail(Errc::limit_reached, "more than " + std::to_string(redirects) + " redirects");
    }
    Result<Url> next = url.resolve(*location);
    if (!next) return fail(Error(Errc::protocol_error, "a bad redirect").because(next.error()));
    if (url.is_secure && !next->is_secure) {
      return fail(Errc::permission_denied, "it redirects to " + next->origin() + ", which is not secure");
    }
    fetch->discard_body();
    fetch.reset();  // Its sender may still be reading the request.
    redirect(*request, drops_body, next->origin() != url.origin());
    url = *std::move(next);
  }
}

Result<> check(const ClientRequest& request) {
  if (!support::is_token(request.method)) return fail(Errc::invalid_argument, "a method is one word, such as GET");
  if (request.method == "CONNECT") return fail(Errc::invalid_argument, "for CONNECT, set ClientOptions::proxy");
  if (request.body_source && !request.body.empty())
    return fail(Errc::invalid_argument, "a request has either a body or a body_source");
  const std::string_view target = request.target;
  if (!target.empty() && ((!target.starts_with('/') && target != "*") || target.contains(' ') ||
                          std::ranges::any_of(target, support::is_control))) {
    return fail(Errc::invalid_argument, "a target starts with a slash, and holds no space or control character");
  }
  return {};
}

// `Url` has resolved the plain ones, so these were escaped, and most likely are a user's text.
Result<> check_for_dot_segments(const Url& url) {
  std::string_view rest = url.target;
  for (std::string_view path = support::take_until(rest, '?'); !path.empty();) {
    if (support::is_one_of(support::take_until(path, '/'), {"%2e", "%2e%2e", "%2e.", ".%2e"}))
      return fail(Errc::invalid_argument, "a segment of the path is an escaped . or .., which servers take for a step");
  }
  return {};
}

// Says whether it has asked for gzip.
bool add_defaults(std::string_view method, Headers& headers) {
  if (!headers.get("User-Agent")) detail::TrustedFields::add(headers, "User-Agent", "polder");
  if (headers.get("Accept-Encoding")) return false;
  // A part of a gzip stream could not be decoded. And `HEAD` is asked for the sizes that `GET` gives the caller.
  const bool takes_gzip = !headers.get("Range") && method != "HEAD";
  detail::TrustedFields::add(headers, "Accept-Encoding", takes_gzip ? "gzip" : "identity");
  return takes_gzip;
}

}  // namespace

Client::Client(ClientOptions options) : pool_(std::make_shared<detail::Pool>(std::move(options))) {}

Result<Reply> Client::send(ClientRequest request) const {
  return support::guarded([&] { return send_or_throw(std::move(request)); });
}

Result<Reply> Client::send_or_throw(ClientRequest request) const {
  POLDER_TRY(check(request));
  POLDER_TRY_ASSIGN(Url url, Url::parse(request.url));
  if (request.target.empty()) POLDER_TRY(check_for_dot_segments(url));
  const bool takes_gzip = request.adds_defaults && add_defaults(request.method, request.headers);
  const auto shared = std::make_shared<ClientRequest>(std::move(request));
  auto fetch = follow(pool_, shared, url);
  // The query stays out of messages, since it often holds a token.
  if (!fetch)
    return fail(fetch.error().during(shared->method, url.origin() + url.target.substr(0, url.target.find('?'))));
  if (takes_gzip) POLDER_TRY((*fetch)->decode_gzip());
  return Reply(*std::move(fetch));
}

Result<Reply> Client::get(std::string_view url) const {
  return support::guarded([&] { return send_or_throw({.url = std::string(url)}); });
}

Result<Reply> Client::post(std::string_view url, std::string_view content_type, std::string body) const {
  return support::guarded([&]() -> Result<Reply> {
    ClientRequest request{.method = "POST", .url = std::string(url), .body = std::move(body)};
    POLDER_TRY(request.headers.set("Content-Type", content_type));
    return send_or_throw(std::move(request));
  });
}

Reply::Reply(std::unique_ptr<Fetch> fetch) : fetch_(std::move(fetch)) {}
Reply::Reply(Reply&& other) noexcept = default;
Reply& Reply::operator=(Reply&& other) noexcept = default;
Reply::~Reply() = default;

unsigned Reply::status() const { return fetch_->head().status; }
Version Reply::version() const { return fetch_->head().version; }
const Headers& Reply::headers() const { return fetch_->head().headers; }
const Headers& Reply::trailers() const { return fetch_->trailers(); }
const Url& Reply::url() const { return fetch_->url(); }
Result<std::size_t> Reply::read(std::span<std::byte> into) {
  return support::guarded([&] { return fetch_->read(into); });
}
Result<> Reply::read_exactly(std::span<std::byte> into) { return polder::read_exactly(*this, into); }
Result<> Reply::wait_until_sent() { return fetch_->wait_until_sent(); }
bool Reply::has_input() { return fetch_->has_input(); }
Result<std::unique_ptr<Stream>> Reply::take_connection() {
  return allocating([this] { return fetch_->take_connection(); });
}

Result<std::string> Reply::read_body(std::optional<std::size_t> limit) {
  const std::optional<std::uint64_t> left = fetch_->body_left();
  return detail::collect_whole(left, limit.value_or(fetch_->options().max_body_size), [&](std::size_t most) {
    return support::guarded(
        [&] { return detail::collect([this](std::span<std::byte> into) { return read(into); }, left, most); });
  });
}

}  // namespace polder::http
