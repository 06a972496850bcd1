#pragma once

#include <polder/http/server.hpp>

#include "http/dates.hpp"
#include "http/message_reader.hpp"
#include "http/output.hpp"

namespace polder::http::detail {

/// Frames the responses of one connection.
class Responder {
 public:
  /// `can_go_on` says, as each head is written, whether the server would take another request after it.
  Responder(Stream& stream, MessageReader& reader, Duration write_timeout, std::function<bool()> can_go_on)
      : stream_(stream), reader_(reader), output_(stream, write_timeout), can_go_on_(std::move(can_go_on)) {}

  [[nodiscard]] Response& response() { return response_; }
  [[nodiscard]] Output& output() { return output_; }

  /// Starts a blank response to the reader's request.
  void reset();
  /// Sends `100 Continue`, unless the final response has gone out.
  void invite_body();
  /// Takes back what the handler has made of its response, unless some has gone out.
  [[nodiscard]] bool retract();
  /// Completes the response. The caller flushes it.
  [[nodiscard]] Result<> finish();

  /// Whether the connection can carry another request.
  [[nodiscard]] bool keeps_alive() const { return keeps_alive_; }
  [[nodiscard]] bool has_switched() const { return stage_ == Stage::switched; }
  /// Whether the answer to a `HEAD` request has gone out whole, so that writing more is in vain.
  [[nodiscard]] bool has_answered_head() const { return stage_ == Stage::answered_head; }

 private:
  friend class http::Response;

  enum class Stage : std::uint8_t { blank, sized, chunked, until_close, bodiless, answered_head, switched };

  Result<> begin(std::optional<std::uint64_t> length, std::string_view content_type = {});
  Result<> begin_stream();
  void append_status_line(unsigned status);

  Stream& stream_;
  MessageReader& reader_;
  Output output_;
  std::function<bool()> can_go_on_;
  Response response_{*this};
  DateText date_;

  Stage stage_ = Stage::blank;
  bool keeps_alive_ = false;
  std::uint64_t left_ = 0;     // Of a sized body.
  std::size_t discarded_ = 0;  // Of a body that is left out.
  std::size_t start_ = 0;      // Of this response in the pending output, while `writes_at_start_` is current.
  std::uint64_t writes_at_start_ = 0;
};

}  // namespace polder::http::detail
