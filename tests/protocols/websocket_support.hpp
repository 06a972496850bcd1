#pragma once

#include <polder/websocket.hpp>

#include "tests/protocols/support.hpp"

namespace polder::testing {

inline Result<> echo_messages(http::Request& /*request*/, websocket::Socket& socket) {
  for (;;) {
    POLDER_TRY_ASSIGN(const auto message, socket.receive());
    if (!message) return {};
    if (message->data == "fail") return fail(Errc::io_error, "as asked");
    POLDER_TRY(socket.send(message->data, message->kind));
  }
}

}  // namespace polder::testing
