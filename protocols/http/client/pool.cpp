#include "http/client/pool.hpp"

#include <algorithm>
#include <polder/fiber.hpp>
#include <polder/security.hpp>
#include <polder/tcp.hpp>

#include "http/host_http.hpp"
#include "http/message/authority.hpp"

namespace polder::http::detail {

namespace {

using Protocols = Securing<std::string_view>::Protocols;

constexpr std::array<std::string_view, 2> all_protocols{"h2", "http/1.1"};

bool allows_http1(const Pool::Need& need) { return need.upgrades || need.version != Version::http_2; }

bool allows_http2(const Pool::Need& need) {
  return !need.upgrades && (need.version ? need.version == Version::http_2 : need.url.is_secure);
}

}  // namespace

Result<std::unique_ptr<Transfer>> Pool::start_transfer(const Need& need) {
  if (is_cancelled()) return fail(Errc::cancelled);
  if (sends_through_host(options)) return start_transfer_by_host(need.url, options);
  const std::string destination = need.url.origin();
  if (allows_http2(need)) {
    if (auto transfer = take_shared(destination)) return transfer;
  }
  // An idle connection may lead to a proxy, which passes on an upgrade only through a tunnel.
  if (allows_http1(need) && !need.is_fresh && !need.upgrades) {
    POLDER_TRY_ASSIGN(auto transfer, take_idle(destination));
    if (transfer) return transfer;
  }
  return allows_http2(need) ? connect_or_wait(need, destination) : connect(need, destination);
}

Result<std::unique_ptr<Transfer>> Pool::connect_or_wait(const Need& need, const std::string& destination) {
  for (;;) {
    std::unique_lock guard(lock_);
    std::erase_if(dialling_, [](const auto& entry) { return entry.second.expired(); });
    std::shared_ptr<Dialling> dialling = dialling_[destination].lock();
    if (dialling && dialling->under_way.try_lock()) {  // It is over, and only its waiters hold on to it.
      dialling->under_way.unlock();
      dialling.reset();
    }
    if (!dialling) {
      dialling_[destination] = dialling = std::make_shared<Dialling>();
      const std::lock_guard under_way(dialling->under_way);
      guard.unlock();
      if (auto transfer = take_shared(destination)) return transfer;
      auto transfer = connect(need, destination, &dialling->is_shared);
      if (!transfer && transfer.error() != Errc::cancelled) dialling->failure = transfer.error();
      return transfer;
    }
    guard.unlock();
    POLDER_TRY(dialling->under_way.acquire());
    if (dialling->failure) return fail(*dialling->failure);
    if (!dialling->is_shared) return connect(need, destination);
    if (auto transfer = take_shared(destination)) return transfer;
  }
}

Result<std::unique_ptr<Stream>> Pool::secure(std::unique_ptr<Stream> stream, const Url& url,
                                             Protocols protocols) const {
  return url.is_secure ? options.secure(std::move(stream), without_zone(url.host), protocols) : std::move(stream);
}

Result<std::unique_ptr<Stream>> Pool::reach(const Url& url, Protocols protocols) const {
  if (options.dial) {
    POLDER_TRY_ASSIGN(auto stream, options.dial(address_of(url)));
    return secure(std::move(stream), url, protocols);
  }
  POLDER_TRY_ASSIGN(TcpStream socket, dial(address_of(url)));
  return secure(std::make_unique<TcpStream>(std::move(socket)), url, protocols);
}

Result<std::unique_ptr<Transfer>> Pool::connect(const Need& need, const std::string& destination, bool* is_shared) {
  const Url& url = need.url;
  POLDER_TRY_ASSIGN(const std::optional<Url> proxy, proxies_.find(url));
  if ((url.is_secure || (proxy && proxy->is_secure)) && !options.secure) {
    return fail(Errc::not_supported, "for https and wss, set ClientOptions::secure to a polder::tls::Client");
  }
  const bool tunnels = proxy && (url.is_secure || need.upgrades || allows_http2(need));
  const Protocols protocols =
      Protocols(all_protocols).first(allows_http1(need) ? 2 : 1).subspan(allows_http2(need) ? 0 : 1);
  const auto open = [&]() -> Result<std::unique_ptr<Stream>> {
    if (!proxy) return reach(url, protocols);
    Result<std::unique_ptr<Stream>> stream = reach(*proxy, Protocols(all_protocols).last(1));
    if (stream && tunnels) stream = open_tunnel(*std::move(stream), *proxy, url, options);
    if (!stream) return fail(stream.error().during("proxy", proxy->authority()));
    return secure(*std::move(stream), url, protocols);
  };
  POLDER_TRY_ASSIGN(auto stream, with_timeout(options.connect_timeout, open));

  const Security* security = url.is_secure ? stream->security() : nullptr;
  const bool speaks_http2 = security ? security->protocol == "h2" : !allows_http1(need);
  if (is_shared) *is_shared = speaks_http2;
  if (speaks_http2 && !need.upgrades) {
    POLDER_TRY_ASSIGN(const auto link, SharedLink::open(std::move(stream), url.is_secure, options));
    std::unique_ptr<Transfer> transfer = link->try_transfer();
    keep_shared(destination, link);
    return transfer;
  }
  if (speaks_http2) return fail(Errc::not_supported, "an upgrade needs HTTP/1.1, and TLS has settled on h2");
  if (!allows_http1(need)) return fail(Errc::not_supported, "the server does not speak HTTP/2");

  auto link = std::make_unique<Link>(std::move(stream), options);
  link->destination = destination;
  if (proxy && !tunnels) {
    link->target_prefix = "http://" + without_zone(url.authority());
    if (!proxy->credentials.empty()) link->proxy_authorization = basic_authorization(proxy->credentials);
  }
  return use(std::move(link));
}

std::unique_ptr<Transfer> Pool::take_shared(const std::string& destination) {
  const std::lock_guard guard(lock_);
  for (auto [entry, end] = shared_.equal_range(destination); entry != end; ++entry) {
    if (auto transfer = entry->second->try_transfer()) return transfer;
  }
  return nullptr;
}

void Pool::keep_shared(const std::string& destination, const std::shared_ptr<SharedLink>& link) {
  decltype(shared_) surplus;
  const std::lock_guard guard(lock_);
  for (auto entry = shared_.begin(); entry != shared_.end();) {
    const auto current = entry++;
    const bool is_crowded = shared_.size() >= options.max_idle_connections;
    if (current->second->is_spent() || (is_crowded && current->second->is_idle()))
      surplus.insert(shared_.extract(current));
  }
  if (options.max_idle_connections != 0) shared_.emplace(destination, link);
}

// Whatever a server has said out of turn would pass for the next response.
Result<std::unique_ptr<Transfer>> Pool::take_idle(const std::string& destination) {
  while (std::unique_ptr<Link> link = pop_idle(destination)) {
    const Result<bool> is_quiet = link->is_quiet();
    if (!is_quiet) {
      keep_idle(std::move(link));
      return fail(is_quiet.error());
    }
    if (*is_quiet) return use(std::move(link));
  }
  return nullptr;
}

std::unique_ptr<Transfer> Pool::use(std::unique_ptr<Link> link) {
  return transfer_over(std::move(link), [this](std::unique_ptr<Link> used) {
    used->idle_since = Clock::now();
    keep_idle(std::move(used));
  });
}

void Pool::move_surplus_to(Links& surplus) {
  const Time now = Clock::now();
  while (!idle_.empty() && (idle_.size() > options.max_idle_connections ||
                            now - *idle_.front()->idle_since >= options.idle_timeout.value())) {
    surplus.splice(surplus.end(), idle_, idle_.begin());
  }
}

// The one that was used last.
std::unique_ptr<Link> Pool::pop_idle(const std::string& destination) {
  Links surplus;
  const std::lock_guard guard(lock_);
  move_surplus_to(surplus);
  const auto found =
      std::find_if(idle_.rbegin(), idle_.rend(), [&](const auto& link) { return link->destination == destination; });
  if (found == idle_.rend()) return nullptr;
  std::unique_ptr<Link> link = std::move(*found);
  idle_.erase(std::next(found).base());
  return link;
}

void Pool::keep_idle(std::unique_ptr<Link> link) {
  Links surplus;
  const std::lock_guard guard(lock_);
  const auto older = std::find_if(idle_.rbegin(), idle_.rend(),
                                  [&](const auto& other) { return other->idle_since <= link->idle_since; });
  idle_.insert(older.base(), std::move(link));
  move_surplus_to(surplus);
}

}  // namespace polder::http::detail
