// Ready-made middleware and observers.
#pragma once

#include <polder/http/handler.hpp>
#include <polder/http/metrics.hpp>

namespace polder::http {

struct GzipOptions {
  /// From 1, the fastest, to 9.
  int level = 4;
  /// A body that is known to be smaller stays as it is.
  std::uint64_t least_size = 256;
};

/// Compresses text, JSON, XML, JavaScript and wasm for the clients that accept it, as it streams. It leaves
/// alone events, ranges, HTTP/1.0, and what is encoded already or says `no-transform`.
[[nodiscard]] Middleware gzip(GzipOptions options = {});

/// Cancels a handler that takes longer. The client gets 504, or a broken answer if part of that has gone out. The
/// limit ends when the handler's own fiber switches protocols, as for a WebSocket, or begins an event stream.
[[nodiscard]] Middleware time_limit(Duration limit);

/// What may differ from one route to another. Those that are not set stay as they are.
struct Limits {
  /// These three replace those of `ServerOptions`.
  std::optional<std::size_t> max_body_size{};
  std::optional<Duration> body_timeout{};
  std::optional<Duration> write_timeout{};
  /// Replaces that of any `time_limit` around the handler, and holds for WebSockets and event streams too.
  std::optional<Duration> time_limit{};
};

/// `handler`, with limits of its own.
[[nodiscard]] Handler with_limits(const Limits& limits, Handler handler);

/// A line for each request, in the combined log format, and then the seconds that it took and any error.
/// `write` gets it without a line ending, in any fiber. The default prints to standard output.
[[nodiscard]] Observer access_log(std::function<void(std::string_view line)> write = {});

struct CorsOptions {
  /// Whose pages may call, such as `https://example.org`, or `*` for all.
  std::vector<std::string> origins{};
  std::vector<std::string> methods{"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"};
  /// What a page may send, and what it may read, beyond those that browsers always allow.
  std::vector<std::string> headers{"Authorization", "Content-Type"};
  std::vector<std::string> exposed_headers{};
  /// Whether a page may call with the user's cookies.
  bool allows_credentials = false;
  /// How long a browser may keep the answer to a preflight request.
  std::chrono::seconds max_age{600};
};

/// Lets pages of other origins call, and answers their preflight requests. Fails with `invalid_argument` for a
/// malformed origin, and for `*` with credentials.
[[nodiscard]] Result<Middleware> cors(CorsOptions options);

}  // namespace polder::http
