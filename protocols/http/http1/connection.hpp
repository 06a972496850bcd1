#pragma once

#include "http/http1/server_wire.hpp"
#include "http/server/call.hpp"
#include "http/server/idler.hpp"

namespace polder::http::detail {

/// The server's end of one HTTP/1 connection, for as long as that has a fiber: reads a request, has it answered, and
/// goes round again.
class Connection {
 public:
  /// What outlasts the fiber.
  struct Lasting {
    Idler idler;
    /// For the next request. It is unset until the wait for that begins.
    std::optional<Deadline> due;
    bool is_new = true;
  };

  enum class Stop : std::uint8_t {
    over,
    idle,
    http2,  ///< The client has opened with HTTP/2's preface, which is `unread`.
  };

  Connection(Service& service, Stream& stream, const Caller& caller);

  [[nodiscard]] Stop serve(Lasting& lasting, bool yields_to_http2);
  [[nodiscard]] Bytes unread() { return reader_.input().buffered(); }

  /// Answers with this status, whatever the request is, and ends the connection.
  void refuse(unsigned status, const Error& cause);

 private:
  std::optional<Stop> wait_for_request(Lasting& lasting);
  Result<> read_request();
  bool answer();
  void end();

  Service& service_;
  Stream& stream_;
  MessageReader reader_;
  Http1Wire wire_;
  Call call_;
};

}  // namespace polder::http::detail
