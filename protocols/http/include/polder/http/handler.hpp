// What a handler sees: a request, and the response to it.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <polder/address.hpp>
#include <polder/http/cookie.hpp>
#include <polder/http/exchange.hpp>
#include <polder/security.hpp>

namespace polder::http {

/// A request, for the length of its handler. One fiber may read its body while another writes the response.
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
  /// Every value of that name, in order.
  [[nodiscard]] std::vector<std::string> query_all(std::string_view name) const;
  /// The value of the first cookie of that name, without quotes.
  [[nodiscard]] std::optional<std::string_view> cookie(std::string_view name) const;
  /// The pattern of the route that took it, or nothing.
  [[nodiscard]] std::string_view route() const { return route_; }
  /// What `{name}` or `{name...}` matched in the route, decoded. Empty if the route has no such name.
  [[nodiscard]] std::string_view parameter(std::string_view name) const;
  /// What the route's `{name...}` matched, or without one, the path after its first slash.
  [[nodiscard]] std::string_view rest_of_path() const { return rest_of_path_; }

  /// Middleware may change them. In HTTP/2 too, `Host` is among them and the cookies are one field.
  [[nodiscard]] Headers& headers();
  [[nodiscard]] const Headers& headers() const;
  /// For once the body has been read to its end.
  [[nodiscard]] const Headers& trailers() const;

  [[nodiscard]] Version version() const;
  [[nodiscard]] bool is_http_1_0() const { return version() == Version::http_1_0; }
  [[nodiscard]] bool is_secure() const;
  /// What TLS has settled, with the client's verified identity if it showed one. Null without TLS.
  [[nodiscard]] const Security* security() const;
  /// The client's address, where the host gives one.
  [[nodiscard]] std::optional<Address> peer() const;

  /// Unknown for a body that is streamed without a length.
  [[nodiscard]] std::optional<std::uint64_t> body_size() const;

  /// Streams the body, whatever its size. Zero means its end. The first call answers `Expect: 100-continue`.
  /// If the handler returns an error from these four, the client gets 400, 408, 413 or 503.
  [[nodiscard]] Result<std::size_t> read(std::span<std::byte> into);
  /// Fills `into`, or fails with `unexpected_end`. `Error::transferred` says how much it holds.
  [[nodiscard]] Result<> read_exactly(std::span<std::byte> into);
  /// The rest of the body. Fails with `too_large` past `limit`, which defaults to `max_body_size`.
  [[nodiscard]] Result<std::string> read_body(std::optional<std::size_t> limit = {});
  /// As `read_body`, but it stops at `size` bytes and leaves the rest. Both count toward `max_body_memory`.
  [[nodiscard]] Result<std::string> read_up_to(std::size_t size);
  /// Whether `read` is sure not to wait.
  [[nodiscard]] bool has_input();

  /// Parks until the server begins to shut down, for a handler that would otherwise outlast the grace.
  [[nodiscard]] Result<> wait_for_shutdown() const;
  /// Fires when that wait would end.
  [[nodiscard]] Trigger when_shutting_down() const;

 private:
  friend class detail::Call;
  friend class Router;

  explicit Request(detail::Call& call) : call_(call) {}

  Result<> take_target();
  [[nodiscard]] std::optional<std::uint64_t> body_left() const;

  detail::Call& call_;
  std::string_view target_;
  std::string_view path_;
  std::string_view route_;
  std::string_view rest_of_path_;
  std::vector<Headers::Field> parameters_;
  std::string decoded_path_;  // Only for a path that has escapes.
};

/// How a request ended.
struct Outcome {
  /// The client left, or the server stopped, before any status was sent. The number is nginx's.
  static constexpr unsigned unanswered = 499;

  /// What the client was sent.
  unsigned status = 0;
  /// Of the bodies, as they are on the wire but for their framing.
  std::uint64_t bytes_sent = 0;
  std::uint64_t bytes_received = 0;
  Clock::duration duration{};
  /// Why the request was refused, or its handler or its answer failed.
  std::optional<Error> error{};
};

/// Told of a request once it is over. If the server could not read its head, parts of it are empty.
using Observer = std::function<void(const Request&, const Outcome&)>;

/// The answer to a request. Set its status and headers, then give it a body with one `send` or
/// `send_file`, or with any number of `write`s. The server frames it, and leaves out the body for `HEAD`.
///
/// Small output waits until the handler returns, waits for the request's body, or calls `flush`.
class Response {
 public:
  Response(const Response&) = delete;
  Response& operator=(const Response&) = delete;

  /// From 200 to 599. It starts as 200. Changes to it and to the headers count until the body starts.
  void set_status(unsigned status);
  /// For middleware whose `next` has failed, it is the status that the client gets if that error is returned.
  [[nodiscard]] unsigned status() const;
  [[nodiscard]] Headers& headers() { return headers_; }
  /// They follow the body, once the handler has returned. To set them after a `flush` or 16 KiB of a body
  /// whose size is known, name them in a `Trailer` header first. HTTP/1.0 has none.
  [[nodiscard]] Headers& trailers() { return trailers_; }

  /// Adds a `Set-Cookie`. Fails with `invalid_argument` for one that a browser would drop or misread.
  [[nodiscard]] Result<> set_cookie(const Cookie& cookie);

  /// Sends a whole body. A `Content-Type` among the headers goes before `content_type`, and an empty one means none.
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

  /// Sends a status from 100 to 199 but 101 ahead of the answer, such as 103 with `Link` fields. It does nothing once
  /// the answer's head has gone out, for HTTP/1.0, and on wasi:http.
  [[nodiscard]] Result<> send_interim(unsigned status, const Headers& headers = {});

  /// Gives `error` for the handler to return, and makes the client get `status` for it in place of 500.
  [[nodiscard]] std::unexpected<Error> fail_with(unsigned status, Error error);

  /// Sends `101 Switching Protocols`, and gives the connection, without deadlines, until the handler returns.
  /// Unless the request has asked for that protocol, it fails, and the client gets 426 for that.
  [[nodiscard]] Result<std::unique_ptr<Stream>> switch_protocol(std::string_view protocol);

  /// Passes both bodies through `filter` until the request is over. Call it before either has begun. The
  /// latest one is nearest to the handler. The server's own answer to a failure passes through none.
  void wrap(std::unique_ptr<Filter> filter);
  /// Has `observer` told how this request ended.
  void observe(Observer observer);

 private:
  friend class detail::Call;

  explicit Response(detail::Call& call) : call_(call) {}

  void reset();
  Result<> begin(std::optional<std::uint64_t> size, std::string_view content_type);
  Result<> begin_stream();
  Result<> put(Bytes bytes);
  Result<> finish();

  detail::Call& call_;
  unsigned status_ = 200;
  unsigned expected_status_ = 0;  // While an error is on its way out.
  unsigned failure_status_ = 500;
  bool has_begun_ = false;
  std::optional<std::uint64_t> left_;  // Of a body whose size was declared.
  Headers headers_;
  Headers trailers_;
};

/// If it fails or throws, the client gets a 500, or a broken answer if part of that has gone out.
/// It starts with no `FiberLocal` values, and those that it makes end with the request.
/// It is cancelled when its client has left, so work that must finish belongs in `shielded`.
using Handler = std::function<Result<>(Request&, Response&)>;

/// Runs around a handler. It calls `next` to go on, or answers by itself.
using Middleware = std::function<Result<>(Request&, Response&, const Handler& next)>;

}  // namespace polder::http
