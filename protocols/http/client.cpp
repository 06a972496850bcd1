// The client's policy: which connection to use, when to retry, and how to follow a redirect.
#include <polder/fiber.hpp>

#include "http/exchange.hpp"
#include "support/text.hpp"

namespace polder::http {

using detail::Exchange;

namespace {

using SharedRequest = std::shared_ptr<const ClientRequest>;

bool can_repeat(const ClientRequest& request) {
  constexpr std::array<std::string_view, 6> idempotent{"GET", "HEAD", "PUT", "DELETE", "OPTIONS", "TRACE"};
  return !request.body_source && std::ranges::count(idempotent, request.method) != 0;
}

bool shows_dead_connection(const Error& error) { return error == Errc::unexpected_end || detail::shows_hang_up(error); }

// Whatever a server has said out of turn would pass for the next response.
Result<std::unique_ptr<detail::Link>> take_idle(detail::Pool& pool, const Url& url) {
  for (const std::string origin = url.origin();;) {
    if (is_cancelled()) return fail(Errc::cancelled);
    std::unique_ptr<detail::Link> link = pool.take(origin);
    if (!link) return link;
    const Result<bool> is_quiet = link->is_quiet();
    if (!is_quiet) {
      pool.give_back(std::move(link));
      return fail(is_quiet.error());
    }
    if (*is_quiet) return link;
  }
}

Result<std::unique_ptr<Exchange>> send_once(const std::shared_ptr<detail::Pool>& pool, const SharedRequest& request,
                                            const Url& url) {
  POLDER_TRY_ASSIGN(auto idle, take_idle(*pool, url));
  if (idle) {
    auto exchange = std::make_unique<Exchange>(pool, std::move(idle), request, url);
    const Result<> started = exchange->start();
    // Some servers send 408 as they close an idle connection.
    if (started && (exchange->head().status != 408 || !can_repeat(*request))) return exchange;
    exchange->abandon();
    if (!started && (!shows_dead_connection(started.error()) || exchange->has_heard_anything() ||
                     (exchange->has_sent_anything() && !can_repeat(*request)))) {
      return fail(started.error());
    }
  }
  POLDER_TRY_ASSIGN(auto link, pool->connect(url));
  auto exchange = std::make_unique<Exchange>(pool, std::move(link), request, url);
  POLDER_TRY(exchange->start());
  return exchange;
}

bool is_redirect(unsigned status) { return (status >= 301 && status <= 303) || status == 307 || status == 308; }

bool becomes_get(unsigned status, std::string_view method) {
  return status == 303 ? method != "HEAD" : status <= 302 && method == "POST";
}

void redirect(ClientRequest& request, bool drops_body, bool leaves_origin) {
  if (drops_body) {
    request = {.headers = std::move(request.headers)};
    for (const auto* name : {"Content-Type", "Content-Encoding", "Content-Language"}) request.headers.remove(name);
  }
  if (leaves_origin) {
    for (const auto* name : {"Authorization", "Proxy-Authorization", "Cookie", "Host"}) request.headers.remove(name);
  }
}

// Keeps `url` at the place that it is asking, for the caller's message.
Result<std::unique_ptr<Exchange>> follow(const std::shared_ptr<detail::Pool>& pool,
                                         const std::shared_ptr<ClientRequest>& request, Url& url) {
  for (unsigned redirects = 0;; ++redirects) {
    POLDER_TRY_ASSIGN(auto exchange, send_once(pool, request, url));
    const unsigned status = exchange->head().status;
    const auto location = exchange->head().headers.get("Location");
    const bool drops_body = becomes_get(status, request->method);
    if (!request->follows_redirects || !is_redirect(status) || !location || (request->body_source && !drops_body)) {
      return exchange;
    }
    if (redirects == pool->options.max_redirects) {
      return fail(Errc::limit_reached, "more than " + std::to_string(redirects) + " redirects");
    }
    Result<Url> next = url.resolve(*location);
    if (!next) return fail(Errc::protocol_error, "the redirect's " + next.error().message());
    if (url.is_secure && !next->is_secure) {
      return fail(Errc::permission_denied, "it redirects to " + next->origin() + ", which is not secure");
    }
    exchange->discard_body();
    exchange.reset();  // Its sender may still be reading the request.
    redirect(*request, drops_body, next->origin() != url.origin());
    url = *std::move(next);
  }
}

}  // namespace

Client::Client(ClientOptions options) : pool_(std::make_shared<detail::Pool>(std::move(options))) {}

Result<Reply> Client::send(ClientRequest request) const {
  if (!support::is_token(request.method)) return fail(Errc::invalid_argument, "a method is one word, such as GET");
  if (request.body_source && !request.body.empty()) {
    return fail(Errc::invalid_argument, "a request has either a body or a body_source");
  }
  POLDER_TRY_ASSIGN(Url url, Url::parse(request.url));
  const auto shared = std::make_shared<ClientRequest>(std::move(request));
  auto exchange = follow(pool_, shared, url);
  if (exchange) return Reply(*std::move(exchange));
  // The query stays out of messages, since it often holds a token.
  return fail(exchange.error().during(shared->method, url.origin() + url.target.substr(0, url.target.find('?'))));
}

Result<Reply> Client::post(std::string_view url, std::string_view content_type, std::string body) const {
  ClientRequest request{.method = "POST", .url = std::string(url), .body = std::move(body)};
  POLDER_TRY(request.headers.set("Content-Type", content_type));
  return send(std::move(request));
}

Reply::Reply(std::unique_ptr<Exchange> exchange) : exchange_(std::move(exchange)) {}
Reply::Reply(Reply&& other) noexcept = default;
Reply& Reply::operator=(Reply&& other) noexcept = default;
Reply::~Reply() = default;

unsigned Reply::status() const { return exchange_->head().status; }
const Headers& Reply::headers() const { return exchange_->head().headers; }
const Url& Reply::url() const { return exchange_->url(); }
Result<std::size_t> Reply::read(std::span<std::byte> into) { return exchange_->read(into); }
Result<std::unique_ptr<Stream>> Reply::take_connection() { return exchange_->take_connection(); }

Result<std::string> Reply::read_body(std::optional<std::size_t> limit) {
  return detail::read_whole_body([this](std::span<std::byte> into) { return read(into); }, exchange_->body_left(),
                                 limit.value_or(exchange_->options().max_body_size));
}

}  // namespace polder::http
