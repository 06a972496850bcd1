// An HTTP/1.1 and HTTP/2 server whose handlers are plain blocking-style functions.
//
//     return polder::http::serve("127.0.0.1:9000", [](Request&, Response& response) {
//       return response.send("Hello, World!");
//     });
#pragma once

#include <polder/group.hpp>
#include <polder/http/handler.hpp>
#include <polder/http/securing.hpp>
#include <polder/tcp.hpp>

namespace polder::http {

struct ServerOptions {
  /// Runs first on each connection. Give it a `tls::Server` to serve HTTPS.
  Securing<> secure{};

  /// The request line and the headers together. Past it: 431, or 414 for the line alone.
  std::size_t max_head_size = std::size_t{64} * 1024;
  /// For `Request::read_body`. Past it: 413.
  std::size_t max_body_size = std::size_t{8} * 1024 * 1024;
  /// Past it: 503.
  std::size_t max_connections = 16384;

  /// For the whole head, from its first byte, past which the client gets 408. A new connection that sends
  /// nothing for this long ends without an answer.
  Duration header_timeout = std::chrono::seconds(10);
  /// For each wait in `Request::read` but those of a gRPC call, and for each 4 KiB in `read_body`. Past it: 408.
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

  /// For each connection, and each HTTP/2 stream.
  FiberOptions fiber{.name = "http"};

  /// Told how every request ended, those that the server itself refused too. Any fiber may call it.
  Observer observer{};

  /// What all the bodies from `read_body` may hold until their handlers return, besides 16 KiB each and one body
  /// that may always finish. Past it an upload waits, and after `body_timeout` gets 503.
  std::size_t max_body_memory = std::size_t{128} * 1024 * 1024;
  /// How many requests one HTTP/2 connection may have at once. Zero turns HTTP/2 off.
  std::uint32_t max_streams = 128;
  /// How many all HTTP/2 connections together may have, besides one each. Past it a stream is refused.
  std::size_t max_total_streams = 32768;
  /// For HTTP/2's input that handlers have not read, besides 64 KiB for each connection, past which a stream is reset.
  /// And as much again for output that waits for clients, past which those clients' further requests wait too.
  std::size_t max_stream_memory = std::size_t{128} * 1024 * 1024;
};

/// Serves each connection in a fiber of its own, so `handler` runs in many at once. An idle connection has none.
///
/// Closing the listener shuts down gracefully: idle connections end, requests under way get their
/// answers within `options.grace`, and `serve` succeeds. Cancelling it cancels them at once.
[[nodiscard]] Result<> serve(Listener& listener, const Handler& handler, const ServerOptions& options = {});

/// Listens on `HOST:PORT` and serves until cancelled.
[[nodiscard]] Result<> serve(std::string_view host_and_port, const Handler& handler, const ServerOptions& options = {});

/// Serves one connection of any kind until it ends. Fails only if `options.secure` does.
/// If `wait_for_shutdown` succeeds meanwhile, in a fiber of its own, the connection ends as when a listener closes.
[[nodiscard]] Result<> serve_connection(std::unique_ptr<Stream> stream, const Handler& handler,
                                        const ServerOptions& options = {},
                                        const std::function<Result<>()>& wait_for_shutdown = {});

}  // namespace polder::http
