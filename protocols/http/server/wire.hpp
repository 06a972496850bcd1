#pragma once

#include <memory>
#include <polder/http/exchange.hpp>
#include <polder/sync.hpp>

#include "http/message/head.hpp"

namespace polder::http::detail {

/// The exchange that a version of HTTP supplies, with what only the server asks of it. Its caller keeps a
/// response to its declared size, and gives no body to one that may have none. `end` also flushes.
class Wire : public Exchange {
 public:
  [[nodiscard]] virtual Head& head() = 0;
  [[nodiscard]] virtual const Headers& trailers() const = 0;
  /// Parks until `read` may have something.
  [[nodiscard]] virtual Result<> wait_for_input() = 0;

  /// Parks until the client has left, beside the other calls. It holds `output_turn` if it has to write.
  [[nodiscard]] virtual Result<> wait_until_gone(Mutex& output_turn) = 0;
  /// Fires no later than that would return.
  [[nodiscard]] virtual Trigger when_gone() { return {}; }

  // These belong to the response's direction.

  virtual void set_write_timeout(Duration timeout) = 0;
  /// Does nothing if the final response has gone out.
  [[nodiscard]] virtual Result<> send_interim(unsigned status, const Headers& headers) = 0;
  /// Whether part of the response may have gone out.
  [[nodiscard]] virtual bool is_committed() const = 0;
  /// Takes back a response that is not committed.
  virtual void retract() = 0;
  /// Ends the response so that the client sees a failure.
  virtual void cut() = 0;
  /// Whether output has failed for the client's own reasons.
  [[nodiscard]] virtual bool is_broken() = 0;
  /// False where the host keeps the connection, and even hides that a request has asked for it.
  [[nodiscard]] virtual bool can_switch() const { return true; }
  /// Only for a request of HTTP/1.1 that has asked for it.
  [[nodiscard]] virtual Result<std::unique_ptr<Stream>> switch_protocol(const Headers& /*headers*/) {
    return fail(Errc::not_supported);
  }
};

}  // namespace polder::http::detail
