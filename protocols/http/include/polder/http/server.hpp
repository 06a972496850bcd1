// An HTTP/1.1 server whose handlers are plain blocking-style functions.
//
//     return polder::http::serve("127.0.0.1:9000", [](Request&, Response& response) {
//       return response.send("Hello, World!");
//     });
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <polder/group.hpp>
#include <polder/http/headers.hpp>
#include <polder/tcp.hpp>

namespace polder::http {

namespace detail {
class Connection;
class Responder;
}  // namespace detail

/// A request, for the length of its handler. It and its `Response` are for one fiber at a time.
class Request {
 public:
  Request(const Request&) = delete;
  Request& operator=(const Request&) = delete;

  [[nodiscard]] std::string_view method() const;
  /// The path and the query as they were sent, such as `/a%20b?x=1`.
  [[nodiscard]] std::string_view target() const { return target_; }
  /// The path with its escapes undone, such as `/a b`.
  [[nodiscard]] std::string_view path() const { return path_; }
  /// The first value of that name in the query, decoded.
  [[nodiscard]] std::optional<std::string> query(std::string_view name) const;
  /// What `{name}` or `{name...}` matched in the route, decoded. Empty if the route has no such name.
  [[nodiscard]] std::string_view parameter(std::string_view name) const;
  /// What the route's `{name...}` matched, or without one, the path after its first slash.
  [[nodiscard]] std::string_view rest_of_path() const { return rest_of_path_; }

  /// Middleware may change them.
  [[nodiscard]] Headers& headers();
  [[nodiscard]] const Headers& headers() const;
  [[nodiscard]] bool is_http_1_0() const;
  [[nodiscard]] bool is_secure() const;
  /// The client's address, where the host gives one.
  [[nodiscard]] std::optional<Address> peer() const;

  /// Unknown for a chunked body.
  [[nodiscard]] std::optional<std::uint64_t> body_size() const;

  /// Streams the body, whatever its size. Zero means its end. The first call answers `Expect: 100-continue`.
  /// If the handler returns an error from here or from `read_body`, the client gets 400, 408 or 413.
  [[nodiscard]] Result<std::size_t> read(std::span<std::byte> into);
  /// The rest of the body. Fails with `too_large` past `limit`, which defaults to `max_body_size`.
  [[nodiscard]] Result<std::string> read_body(std::optional<std::size_t> limit = {});

 private:
  friend class detail::Connection;
  friend class Router;

  explicit Request(detail::Connection& connection) : connection_(connection) {}

  detail::Connection& connection_;
  std::string_view target_;
  std::string_view path_;
  std::string_view rest_of_path_;
  std::vector<Headers::Field> parameters_;
};

/// The answer to a request. Set its status and headers, then give it a body with one `send` or
/// `send_file`, or with any number of `write`s. The server frames it, and leaves out the body for `HEAD`.
///
/// Small output waits until the handler returns, waits for the request's body, or calls `flush`.
class Response {
 public:
  Response(const Response&) = delete;
  Response& operator=(const Response&) = delete;

  /// From 200 to 599. It starts as 200. Changes to it and to the headers count until the body starts.
  void set_status(unsigned status) { status_ = status; }
  [[nodiscard]] unsigned status() const { return status_; }
  [[nodiscard]] Headers& headers() { return headers_; }

  /// Sends a whole body. A `Content-Type` among the headers goes before `content_type`.
  [[nodiscard]] Result<> send(std::string_view body, std::string_view content_type = "text/plain; charset=utf-8");
  /// Sends a status, with its reason phrase or `explanation` as plain text.
  [[nodiscard]] Result<> send_status(unsigned status, std::string_view explanation = {});
  /// Sends a range of a file as the whole body, with no copy where the stream allows.
  [[nodiscard]] Result<> send_file(File& file, std::uint64_t offset, std::uint64_t length);
  [[nodiscard]] Result<> redirect(std::string_view location, unsigned status = 303);

  /// Streams the body. It is chunked unless the headers have a `Content-Length`, which it must then meet.
  /// Where the body is left out, as for `HEAD`, it fails with `closed` once a `flush` or 16 KiB of writes
  /// have sent the head, which ends a stream's loop.
  [[nodiscard]] Result<> write(Bytes bytes);
  [[nodiscard]] Result<> write(std::string_view text) { return write(as_bytes(text)); }
  /// Sends the head, and all that was written.
  [[nodiscard]] Result<> flush();

  /// Sends `101 Switching Protocols`, and gives the connection, without deadlines, until the handler returns.
  [[nodiscard]] Result<std::unique_ptr<Stream>> switch_protocol(std::string_view protocol);

 private:
  friend class detail::Responder;

  explicit Response(detail::Responder& responder) : responder_(responder) {}

  detail::Responder& responder_;
  unsigned status_ = 200;
  Headers headers_;
};

/// If it fails or throws, the client gets a 500, or a broken connection if part of the answer has gone out.
/// One case hides the break: for HTTP/1.0, a body without a `Content-Length` just ends, as a whole one does.
using Handler = std::function<Result<>(Request&, Response&)>;

struct ServerOptions {
  /// Runs first on each connection. Give it a `tls::Server` to serve HTTPS.
  std::function<Result<std::unique_ptr<Stream>>(std::unique_ptr<Stream>)> secure{};

  /// The request line and the headers together. Past it: 431, or 414 for the line alone.
  std::size_t max_head_size = std::size_t{64} * 1024;
  /// For `Request::read_body`. Past it: 413.
  std::size_t max_body_size = std::size_t{8} * 1024 * 1024;
  /// Past it: 503.
  std::size_t max_connections = 16384;

  /// For the whole head, from its first byte, past which the client gets 408. A new connection that sends
  /// nothing for this long ends without an answer.
  Duration header_timeout = std::chrono::seconds(10);
  /// For each wait in `Request::read`, and for each 4 KiB in `Request::read_body`. Past it: 408.
  Duration body_timeout = std::chrono::seconds(30);
  /// Between requests.
  Duration idle_timeout = std::chrono::seconds(60);
  /// A client that takes nothing for a whole period of this length is dropped.
  Duration write_timeout = std::chrono::seconds(30);
  /// How long handlers get to finish once the listener is closed, before they are cancelled.
  Duration grace = std::chrono::seconds(10);

  /// Told of each handler that fails, unless its connection is the cause, and of trouble with accepting.
  /// Any fiber may call it. The default prints to standard error.
  std::function<void(const Error&)> on_error{};

  FiberOptions fiber{.name = "http"};
};

/// Serves each connection in a fiber of its own, so `handler` runs in many at once.
///
/// Closing the listener shuts down gracefully: idle connections end, requests under way get their
/// answers within `options.grace`, and `serve` succeeds. Cancelling it cancels them at once.
Result<> serve(TcpListener& listener, const Handler& handler, const ServerOptions& options = {});

/// Listens on `HOST:PORT` and serves until cancelled.
Result<> serve(std::string_view host_and_port, const Handler& handler, const ServerOptions& options = {});

/// Serves one connection of any kind until it ends. Fails only if `options.secure` does.
Result<> serve_connection(std::unique_ptr<Stream> stream, const Handler& handler, const ServerOptions& options = {});

}  // namespace polder::http
