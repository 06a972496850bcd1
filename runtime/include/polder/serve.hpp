#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <polder/group.hpp>
#include <polder/tcp.hpp>
#include <polder/unix.hpp>

namespace polder {

struct ServeOptions {
  /// At this many open connections, new clients wait in the listener's backlog.
  std::size_t max_connections = 1'000'000;

  /// How long connections get to finish once the listener is closed, before they are cancelled.
  Duration grace = std::chrono::seconds(10);

  /// Told of each connection that fails and each that cannot be accepted, by any fiber. The default
  /// prints to standard error, except for what any client can cause, such as a reset or a timeout.
  std::function<void(const Error&)> on_error{};

  FiberOptions fiber{.name = "connection"};

  /// Called once the listener is closed, as the grace begins, so that idle connections can be told to end.
  std::function<void()> on_shutdown{};
};

/// Accepts connections and runs `handler` in a fiber for each. A handler that fails or throws ends
/// only its own connection, and running out of descriptors or memory only pauses accepting.
///
/// Closing the listener shuts down gracefully: `serve` gives the connections `options.grace`, cancels
/// the rest, and succeeds. Cancelling `serve` cancels them at once. So does a deadline on the listener,
/// which ends `serve` with `timed_out`, without grace. A listener that can never work again also gives the
/// connections their grace, and `serve` then fails with the cause. In every case it outlasts them.
[[nodiscard]] Result<> serve(TcpListener& listener, const std::function<Result<>(TcpStream)>& handler,
                             const ServeOptions& options = {});
[[nodiscard]] Result<> serve(UnixListener& listener, const std::function<Result<>(HostStream)>& handler,
                             const ServeOptions& options = {});

/// The same for a listener of any kind.
[[nodiscard]] Result<> serve_streams(Listener& listener,
                                     const std::function<Result<>(std::unique_ptr<Stream>)>& handler,
                                     const ServeOptions& options = {});

/// A connection that has a fiber only while it has work.
class ResumableConnection {
 public:
  ResumableConnection() = default;
  ResumableConnection(const ResumableConnection&) = delete;
  ResumableConnection& operator=(const ResumableConnection&) = delete;
  virtual ~ResumableConnection() = default;

  /// Serves until the connection is over, or is idle. In the second case it returns a trigger. It is called again in a
  /// new fiber once that has fired or the server is cancelled, and perhaps sooner.
  [[nodiscard]] virtual Result<std::optional<Trigger>> run() = 0;
};

/// As `serve_streams`, for the connections that `open` makes. One that is idle still counts as open.
[[nodiscard]] Result<> serve_resumable(
    Listener& listener, const std::function<std::unique_ptr<ResumableConnection>(std::unique_ptr<Stream>)>& open,
    const ServeOptions& options = {});

/// Listens on `HOST:PORT` and serves until cancelled.
[[nodiscard]] Result<> serve(std::string_view host_and_port, const std::function<Result<>(TcpStream)>& handler,
                             const ServeOptions& options = {});

}  // namespace polder
