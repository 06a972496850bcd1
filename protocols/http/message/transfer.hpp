#pragma once

#include <algorithm>
#include <array>
#include <memory>
#include <polder/stream.hpp>

#include "http/message/head.hpp"
#include "http/message/output.hpp"

namespace polder::http::detail {

struct RequestHead {
  std::string_view method;
  std::string_view target;
  /// For `Host`, unless the headers have their own.
  std::string_view authority;
  const Headers& headers;
  bool has_body;
  /// Said only if it is known.
  std::optional<std::uint64_t> body_size;
};

/// When a request that has failed before its answer may be sent again.
enum class Retry : std::uint8_t {
  never,
  if_idempotent,
  /// The server has not even taken the connection, so it may well be down.
  as_a_dial,
  always,
};

[[nodiscard]] inline bool is_idempotent(std::string_view method) {
  constexpr std::array<std::string_view, 6> idempotent{"GET", "HEAD", "PUT", "DELETE", "OPTIONS", "TRACE"};
  return std::ranges::count(idempotent, method) != 0;
}

/// Whether a connection that failed so while it was being set up was refused or dropped, as by a server that restarts.
[[nodiscard]] inline bool was_turned_away(const Error& error) {
  return error == Errc::connection_refused || error == Errc::connection_reset || error == Errc::broken_pipe ||
         error == Errc::unexpected_end;
}

/// One request and its response, from the client's side, on any wire. One fiber may send while another
/// receives. Destroying it before both have ended tells the server so.
class Transfer {
 public:
  Transfer() = default;
  Transfer(const Transfer&) = delete;
  Transfer& operator=(const Transfer&) = delete;
  virtual ~Transfer() = default;

  [[nodiscard]] virtual Result<> begin(const RequestHead& head) = 0;
  [[nodiscard]] virtual Result<> write(Bytes bytes) = 0;
  [[nodiscard]] virtual Result<> flush() = 0;
  [[nodiscard]] virtual Result<> end(const Headers& trailers) = 0;
  /// Fails both directions, for a request that cannot be completed.
  virtual void cut() = 0;

  /// The next head, which may be an interim one. It can be repeated after `cancelled`.
  [[nodiscard]] virtual Result<Head> receive_head(std::string_view method) = 0;
  [[nodiscard]] virtual Result<std::size_t> read(std::span<std::byte> into) = 0;
  [[nodiscard]] virtual bool has_input() = 0;
  [[nodiscard]] virtual bool body_has_ended() = 0;
  [[nodiscard]] virtual bool shows_interim_responses() const { return true; }
  /// Whether a request whose body has begun to go out could still be sent again.
  [[nodiscard]] virtual bool may_retry(bool is_idempotent) const { return is_idempotent; }

  // These are for once nobody is sending.

  [[nodiscard]] virtual Headers take_trailers() = 0;
  [[nodiscard]] virtual Retry retry_after(const Error& error) = 0;
  /// Whether the server may have given up the connection before this request came.
  [[nodiscard]] virtual bool was_idle() const { return false; }
  [[nodiscard]] virtual Result<std::unique_ptr<Stream>> take_connection() { return fail(Errc::not_supported); }
};

}  // namespace polder::http::detail
