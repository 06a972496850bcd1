#pragma once

#include "http/http1/server_wire.hpp"
#include "http/server/call.hpp"

namespace polder::http::detail {

/// The server's end of one HTTP/1 connection: reads a request, has it answered, and goes round again.
class Connection {
 public:
  Connection(Service& service, Stream& stream, const Caller& caller);

  /// Returns true if it stopped because the client opened with HTTP/2's preface, which is then `unread`.
  [[nodiscard]] bool serve(bool yields_to_http2);
  [[nodiscard]] Bytes unread() { return reader_.input().buffered(); }

  /// Answers with this status, whatever the request is, and ends the connection.
  void refuse(unsigned status, const Error& cause);

 private:
  bool wait_for_request(Duration timeout);
  bool answer();
  void end();

  Service& service_;
  Stream& stream_;
  Service::IdleGuard idle_guard_;
  MessageReader reader_;
  Http1Wire wire_;
  Call call_;
};

}  // namespace polder::http::detail
