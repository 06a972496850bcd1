// Ready-made middleware and observers.
#pragma once

#include <memory>
#include <polder/http/handler.hpp>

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

/// Counts requests by method, route and status, with their durations and sizes. Copies share the counts.
class Metrics {
 public:
  Metrics();

  /// As an `Observer`.
  void operator()(const Request& request, const Outcome& outcome) const;
  /// As a `Handler`: sends the counts and the runtime's `counters` in Prometheus' text format.
  [[nodiscard]] Result<> operator()(Request& request, Response& response) const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace polder::http
