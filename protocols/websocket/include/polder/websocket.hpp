// WebSocket (RFC 6455), server and client.
//
//     POLDER_TRY(router.get("/ws", polder::websocket::handler([](Request&, Socket& socket) -> Result<> {
//       for (;;) {
//         POLDER_TRY_ASSIGN(const auto message, socket.receive());
//         if (!message) return {};
//         POLDER_TRY(socket.send(message->data, message->kind));
//       }
//     })));
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <polder/http/client.hpp>
#include <polder/http/server.hpp>
#include <string>
#include <vector>

namespace polder::websocket {

namespace detail {
class Memberships;
struct Roster;
}  // namespace detail

enum class Kind : std::uint8_t { text, binary };

struct Message {
  Kind kind = Kind::text;
  /// Valid UTF-8, if it is text.
  std::string data;
};

/// Why a side closed, such as 1000 (all is done) or 1001 (going away). 1005 means that it gave no code.
struct Closing {
  std::uint16_t code = 1000;
  std::string reason{};
};

struct Options {
  /// Subprotocols, the most wanted first. The server picks its first that the client offers, or none.
  std::vector<std::string> protocols{};
  /// Servers only: origins besides its own whose pages may connect, such as `https://example.org`, or `*`.
  std::vector<std::string> origins{};

  /// Past it, the peer gets close code 1009.
  std::size_t max_message_size = std::size_t{8} * 1024 * 1024;
  /// When `receive` has heard nothing for half of this, it pings. After all of it, it fails.
  Duration idle_timeout = std::chrono::seconds(60);
  /// A peer that takes less than 64 KiB of waiting output in this time is dropped.
  Duration write_timeout = std::chrono::seconds(30);
  /// How long `close` waits for the peer's answer.
  Duration close_timeout = std::chrono::seconds(5);

  /// Whether to agree on `permessage-deflate`. Each message is compressed alone, so a socket holds no more memory for
  /// it.
  bool compresses = false;
};

/// An open WebSocket. Any number of fibers may use it: receives take turns, and so do sends.
/// Destroying it drops the connection, and waits for calls that are under way; `close` is the polite way.
class Socket {
 public:
  enum class Side : std::uint8_t { client, server };

  /// Speaks over a stream whose opening handshake is done. Most programs use `handler` or `connect`. With `compresses`,
  /// the peer must have agreed to keep no context, and to a window of that many bits.
  Socket(std::unique_ptr<Stream> stream, Side side, const Options& options = {}, std::string protocol = {},
         int window_bits = 15);
  Socket(Socket&& other) noexcept;
  Socket& operator=(Socket&& other) noexcept;
  ~Socket();

  /// The next message, or nothing once the peer has closed. It also answers pings, so keep a fiber in
  /// it. After `cancelled`, as from `with_timeout`, nothing is lost. Any other error ends the connection.
  [[nodiscard]] Result<std::optional<Message>> receive();

  /// Fails with `invalid_argument` for text that is not UTF-8, and with `closed` once either side has
  /// begun to close. A failure in the middle of a message ends the connection. On WASI, small messages leave
  /// together once the fiber waits, so a failure may show only in a later call.
  [[nodiscard]] Result<> send(std::string_view data, Kind kind = Kind::text);

  /// Pings the peer, and gives the time until its pong. Fails with `timed_out` after `idle_timeout`, or with `closed`.
  /// Messages that come first are kept for `receive`, and past `max_message_size` of them it fails with
  /// `limit_reached`.
  [[nodiscard]] Result<Clock::duration> ping();

  /// Tells the peer, waits for its answer, and ends the connection. Messages that no fiber is receiving
  /// are dropped. The reason has up to 123 bytes.
  [[nodiscard]] Result<> close(const Closing& closing = {});
  /// As `close`, once the program is back in `receive`, so that it can answer a message that it has. It waits
  /// at most a second for that.
  [[nodiscard]] Result<> close_when_idle(const Closing& closing = {});

  /// False once either side has begun to close, or the connection has failed.
  [[nodiscard]] bool is_open() const;
  /// What the peer said as it closed, if it has.
  [[nodiscard]] std::optional<Closing> peer_closing() const;
  /// Whether `permessage-deflate` was agreed.
  [[nodiscard]] bool compresses() const;
  /// The subprotocol that was agreed, or nothing.
  [[nodiscard]] std::string_view protocol() const;

 private:
  friend class Room;
  class State;

  [[nodiscard]] detail::Memberships& memberships() const;

  std::unique_ptr<State> state_;
};

/// Sockets that get the same messages. Any fiber of their runtime may use it, and a copy is the same room.
class Room {
 public:
  /// A member that falls more than `max_backlog` bytes behind is dropped, and its `receive` fails with `limit_reached`.
  explicit Room(std::size_t max_backlog = std::size_t{8} * 1024 * 1024);

  /// Adds a server's socket, until it leaves or is destroyed. Joining again changes nothing.
  [[nodiscard]] Result<> join(Socket& socket);
  void leave(Socket& socket);
  [[nodiscard]] std::size_t size() const;

  /// Frames the message once, and queues it for every member but `except`. It waits for none of them. All members get
  /// the broadcasts in one order, and before whatever their own `send` is given later. Fails with `cancelled`,
  /// `not_in_fiber` or `out_of_memory`, or with `invalid_argument` for text that is not UTF-8, and then nobody gets it.
  [[nodiscard]] Result<> broadcast(std::string_view data, Kind kind = Kind::text, const Socket* except = nullptr);

 private:
  std::shared_ptr<detail::Roster> roster_;
  std::size_t max_backlog_;
};

/// An HTTP handler that upgrades each request and calls `talk`. It then closes the socket: with 1000,
/// with 1011 if `talk` failed or threw, or with 1001 if it was cancelled.
/// When the server begins to shut down, it closes the socket with 1001 at once, and then cancels `talk`.
/// It refuses other requests with 400 or 426, and pages of other origins with 403.
[[nodiscard]] http::Handler handler(std::function<Result<>(http::Request&, Socket&)> talk, Options options = {});

/// Connects to a `ws` or `wss` URL through `client`, whose options supply TLS and the handshake's limits.
[[nodiscard]] Result<Socket> connect(const http::Client& client, std::string_view url, const Options& options = {},
                                     http::Headers headers = {});

}  // namespace polder::websocket
