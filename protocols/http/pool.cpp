#include "http/pool.hpp"

#include <algorithm>
#include <polder/fiber.hpp>
#include <polder/tcp.hpp>

namespace polder::http::detail {

Link::Link(std::unique_ptr<Stream> connected, std::string to, const ClientOptions& options)
    : stream(std::move(connected)),
      origin(std::move(to)),
      reader(*stream, options.max_head_size, [this, body_timeout = options.body_timeout] {
        stream->set_read_deadline(head_deadline ? *head_deadline : body_timeout);
        return Result<>();
      }) {}

Result<bool> Link::is_quiet() {
  // A stream can only be asked by waiting, so this waits a tenth of the time that the link has idled, unless
  // there is cause for doubt. Requests that follow each other closely would otherwise be held to its pace.
  constexpr Clock::duration longest_wait = std::chrono::milliseconds(1);
  const Clock::duration idle = Clock::now() - idle_since;
  if (!may_get_stray_body && idle < longest_wait) return true;
  stream->set_read_deadline(may_get_stray_body ? longest_wait : std::min(idle / 10, longest_wait));
  const Result<std::size_t> count = reader.input().fill();
  if (!count && (count.error() == Errc::cancelled || count.error() == Errc::not_in_fiber)) return fail(count.error());
  return !count && count.error() == Errc::timed_out;
}

Result<std::unique_ptr<Link>> Pool::connect(const Url& url) const {
  if (url.is_secure && !options.secure) {
    return fail(Errc::not_supported, "for https and wss, set ClientOptions::secure to a polder::tls::Client");
  }
  return with_timeout(options.connect_timeout, [&]() -> Result<std::unique_ptr<Link>> {
    const std::string address = url.host + ":" + std::to_string(url.port);
    std::unique_ptr<Stream> stream;
    if (options.dial) {
      POLDER_TRY_ASSIGN(stream, options.dial(address));
    } else {
      POLDER_TRY_ASSIGN(TcpStream socket, dial(address));
      stream = std::make_unique<TcpStream>(std::move(socket));
    }
    if (url.is_secure) {
      POLDER_TRY_ASSIGN(stream, options.secure(std::move(stream), url.host));
    }
    return std::make_unique<Link>(std::move(stream), url.origin(), options);
  });
}

// Closing one can wait, so the caller does that after it has released the lock.
void Pool::move_surplus_to(Links& surplus) {
  const Time now = Clock::now();
  while (!idle_.empty() && (idle_.size() > options.max_idle_connections ||
                            now - idle_.front()->idle_since >= options.idle_timeout.value())) {
    surplus.push_back(std::move(idle_.front()));
    idle_.pop_front();
  }
}

std::unique_ptr<Link> Pool::take(const std::string& origin) {
  Links surplus;
  const std::lock_guard guard(lock_);
  move_surplus_to(surplus);
  const auto found =
      std::find_if(idle_.rbegin(), idle_.rend(), [&](const auto& link) { return link->origin == origin; });
  if (found == idle_.rend()) return nullptr;
  std::unique_ptr<Link> link = std::move(*found);
  idle_.erase(std::next(found).base());
  return link;
}

void Pool::give_back(std::unique_ptr<Link> link) {
  Links surplus;
  const std::lock_guard guard(lock_);
  const auto older = std::find_if(idle_.rbegin(), idle_.rend(),
                                  [&](const auto& other) { return other->idle_since <= link->idle_since; });
  idle_.insert(older.base(), std::move(link));
  move_surplus_to(surplus);
}

}  // namespace polder::http::detail
