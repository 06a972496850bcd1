#pragma once

#include <polder/http/client.hpp>

#include "grpc/messages.hpp"

namespace polder::grpc::detail {

/// What a server says to one call: its metadata, its messages and its status.
class Answer {
 public:
  Answer(http::Reply given, std::size_t max_message_size);
  Answer(const Answer&) = delete;
  Answer& operator=(const Answer&) = delete;

  /// Gives nothing for the status `ok`.
  [[nodiscard]] Result<std::optional<std::string>> next();
  [[nodiscard]] Result<Metadata> initial_metadata() const;

  http::Reply reply;
  Metadata trailing_metadata;

 private:
  [[nodiscard]] bool is_status_alone() const { return reply.headers().get("grpc-status").has_value(); }

  MessageReader reader_;
};

/// Gives a failure of HTTP the code `unavailable`, unless it is the caller's own.
[[nodiscard]] Error as_status(Error error);

}  // namespace polder::grpc::detail
