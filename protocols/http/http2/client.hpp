#pragma once

#include <polder/http/client.hpp>

#include "http/message/transfer.hpp"

namespace polder::http::detail {

/// The client's end of one HTTP/2 connection, which any number of fibers share. It has two fibers of its own,
/// which end with it, with the run, or after the idle timeout.
class SharedLink {
 public:
  static Result<std::shared_ptr<SharedLink>> open(std::unique_ptr<Stream> transport, bool is_secure,
                                                  const ClientOptions& options);

  SharedLink() = default;
  SharedLink(const SharedLink&) = delete;
  SharedLink& operator=(const SharedLink&) = delete;
  virtual ~SharedLink() = default;

  enum class State : std::uint8_t {
    ready,
    /// The server has yet to say how many streams it takes, or to show that it is still there.
    unsure,
    /// It is full, or has been silent for too long. That may pass.
    unavailable,
    /// It will never take another request.
    spent,
  };

  using GiveBack = std::function<void(std::shared_ptr<SharedLink>)>;

  [[nodiscard]] virtual State state() = 0;
  /// Until it is no longer `unsure`. Fails if the server ends the connection without SETTINGS.
  [[nodiscard]] virtual Result<> wait_until_sure() = 0;
  /// Null unless it is `ready`, but the first call always gives one. The transfer keeps the link alive, and hands it to
  /// `give_back` at its end.
  [[nodiscard]] virtual std::unique_ptr<Transfer> try_transfer(GiveBack give_back) = 0;
  /// How many requests it takes at once.
  [[nodiscard]] virtual std::size_t capacity() = 0;

  /// The pool's lock guards these.
  std::string destination;
  bool is_pooled = false;
};

}  // namespace polder::http::detail
