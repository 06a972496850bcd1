// An HTTP/1.1 and HTTP/2 client.
//
//     polder::http::Client client;
//     POLDER_TRY_ASSIGN(auto reply, client.get("http://127.0.0.1:9000/hello"));
//     POLDER_TRY_ASSIGN(const std::string body, reply.read_body());
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <polder/http/headers.hpp>
#include <polder/http/securing.hpp>
#include <polder/http/url.hpp>
#include <polder/stream.hpp>

namespace polder::http {

namespace detail {
class Fetch;
class Pool;
}  // namespace detail

struct ClientRequest {
  std::string method = "GET";
  /// A name and password in it become `Authorization`, unless the headers have that.
  std::string url;
  Headers headers{};
  std::string body{};

  /// Streams the body instead: fills a buffer and gives the count, which is zero at the end. It runs in
  /// a fiber of its own, so the reply can be read meanwhile, and may be called until that is destroyed.
  std::function<Result<std::size_t>(std::span<std::byte>)> body_source{};
  /// How much `body_source` gives. Without it, the body is chunked.
  std::optional<std::uint64_t> body_size{};

  bool follows_redirects = true;

  /// Gives the fields that follow the body. It is called once that has ended.
  std::function<Headers()> trailers{};
  /// Goes out exactly as it is, in place of the URL's path and query.
  std::string target{};
  /// In place of the client's `version`.
  std::optional<Version> version{};
  /// Whether it gets a `User-Agent` and asks for gzip, where the headers say nothing of them.
  bool adds_defaults = true;
  /// In place of the client's, as for a long poll or a quiet stream.
  std::optional<Duration> header_timeout{};
  std::optional<Duration> body_timeout{};
  /// Gets each interim response, such as 103, in the fiber that called `send`. A failure ends the request.
  std::function<Result<>(unsigned status, const Headers& headers)> on_interim{};
};

/// A response whose head has arrived. Any status is a success. It is for one fiber at a time, and may
/// outlive its client. Reading the body to its end frees the connection for another request.
class Reply {
 public:
  Reply(Reply&& other) noexcept;
  Reply& operator=(Reply&& other) noexcept;
  ~Reply();

  [[nodiscard]] unsigned status() const;
  [[nodiscard]] Version version() const;
  /// Where the client has asked for gzip and decodes it, they lack `Content-Encoding` and `Content-Length`.
  [[nodiscard]] const Headers& headers() const;
  /// For once the body has been read to its end.
  [[nodiscard]] const Headers& trailers() const;
  /// Where it came from, after any redirects.
  [[nodiscard]] const Url& url() const;

  /// Streams the body, whatever its size. Zero means its end. After a 2xx status, the read that would give
  /// zero waits until the request has gone out, and fails if it could not, unless the server hung up.
  /// Destroying the reply before that stops a `body_source`.
  [[nodiscard]] Result<std::size_t> read(std::span<std::byte> into);
  /// Fills `into`, or fails with `unexpected_end`. `Error::transferred` says how much it holds.
  [[nodiscard]] Result<> read_exactly(std::span<std::byte> into);
  /// The rest of the body. Fails with `too_large` past `limit`, which defaults to `max_body_size`.
  [[nodiscard]] Result<std::string> read_body(std::optional<std::size_t> limit = {});
  /// Whether `read` is sure not to wait.
  [[nodiscard]] bool has_input();

  /// Parks until the request has gone out whole, or takes no more of its `body_source`. Another fiber may read
  /// meanwhile.
  [[nodiscard]] Result<> wait_until_sent();

  /// After status 101, hands over the connection, without deadlines.
  [[nodiscard]] Result<std::unique_ptr<Stream>> take_connection();

 private:
  friend class Client;
  explicit Reply(std::unique_ptr<detail::Fetch> fetch);

  std::unique_ptr<detail::Fetch> fetch_;
};

struct ClientOptions {
  /// Secures connections for `https` and `wss`, which fail without it. Give it a `tls::Client`.
  Securing<std::string_view> secure{};
  /// Replaces `polder::dial`, to reach servers over a Unix socket, a tunnel or memory.
  std::function<Result<std::unique_ptr<Stream>>(std::string_view host_and_port)> dial{};

  std::size_t max_head_size = std::size_t{320} * 1024;
  /// For `Reply::read_body`.
  std::size_t max_body_size = std::size_t{64} * 1024 * 1024;
  unsigned max_redirects = 10;

  /// For looking up, dialling and securing, together.
  Duration connect_timeout = std::chrono::seconds(30);
  /// For the response's head, once the request is out.
  Duration header_timeout = std::chrono::seconds(60);
  /// For each wait for more of the body.
  Duration body_timeout = std::chrono::seconds(60);
  /// A request fails if the server takes none of it for a whole period of this length.
  Duration write_timeout = std::chrono::seconds(30);

  /// How many unused connections are kept, and after how long they are closed.
  std::size_t max_idle_connections = 128;
  Duration idle_timeout = std::chrono::seconds(50);

  /// The URL of an HTTP proxy for every request, or an empty one for none. Without it, and without `dial`,
  /// `http_proxy`, `https_proxy`, `all_proxy` and `no_proxy` decide, in either case, except in a simulation.
  std::optional<std::string> proxy{};
  /// Without it, TLS settles on HTTP/2 if it can, and clear text is HTTP/1.1. `http_2` insists, in clear text too.
  std::optional<Version> version{};

  /// An HTTP/2 server that is silent while requests wait gets a probe. If that has no answer for this long, the
  /// connection is dead.
  Duration probe_timeout = std::chrono::seconds(10);
  /// How much of what a `body_source` has given is kept, in case the request must go again.
  std::size_t max_replay_size = std::size_t{1024} * 1024;
};

/// Sends requests over a pool of connections. Any number of fibers of one run may use it, or its copies,
/// which share the pool. Bound a whole call with `with_timeout`.
///
/// A request that the server never processed is sent again. One that it may have processed, on a connection that then
/// died, is sent once more only if its method is idempotent.
///
/// `Authorization`, `Proxy-Authorization` and `Cookie` do not follow a redirect to another origin. A
/// redirect from `https` to `http` fails. One that would need a streamed body again is returned as it is.
class Client {
 public:
  explicit Client(ClientOptions options = {});

  [[nodiscard]] Result<Reply> send(ClientRequest request) const;
  [[nodiscard]] Result<Reply> get(std::string_view url) const;
  [[nodiscard]] Result<Reply> post(std::string_view url, std::string_view content_type, std::string body) const;

 private:
  Result<Reply> send_or_throw(ClientRequest request) const;

  std::shared_ptr<detail::Pool> pool_;
};

}  // namespace polder::http
