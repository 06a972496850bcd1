#include "grpc/answer.hpp"

#include "grpc/fields.hpp"
#include "http/message/fields.hpp"

namespace polder::grpc::detail {

namespace {

// As gRPC's table has it, for an answer from a proxy or a plain web server.
Code code_for(unsigned status) {
  if (status == 400) return Code::internal;
  if (status == 401) return Code::unauthenticated;
  if (status == 403) return Code::permission_denied;
  if (status == 404) return Code::unimplemented;
  return status == 429 || (status >= 502 && status <= 504) ? Code::unavailable : Code::unknown;
}

}  // namespace

Error as_status(Error error) {
  const bool is_own = error == Errc::cancelled || error == Errc::out_of_memory || error == Errc::invalid_argument ||
                      error == Errc::not_in_fiber || error == Errc::not_supported;
  return is_own || has_code(error) ? std::move(error) : Error(Code::unavailable).because(error);
}

Answer::Answer(http::Reply given, std::size_t max_message_size)
    : reply(std::move(given)),
      reader_([this](std::span<std::byte> into) { return reply.read(into); }, max_message_size) {
  reader_.encoding = reply.headers().get("grpc-encoding").value_or("");
}

Result<std::optional<std::string>> Answer::next() {
  if (!is_status_alone()) {
    if (reply.status() != 200 || !http::detail::is_grpc(reply.headers()))
      return fail(code_for(reply.status()),
                  "the answer is not gRPC, and has HTTP status " + std::to_string(reply.status()));
    Result<std::optional<std::string>> message = reader_.next();
    if (!message) return fail(as_status(std::move(message).error()));
    if (*message) return message;
  }
  const http::Headers& last = is_status_alone() ? reply.headers() : reply.trailers();
  if (!last.get("grpc-status")) return fail(Code::internal, "the answer has ended without a status");
  POLDER_TRY_ASSIGN(trailing_metadata, metadata_in(last));
  POLDER_TRY(status_in(last));
  return std::nullopt;
}

Result<Metadata> Answer::initial_metadata() const {
  return is_status_alone() ? Metadata() : metadata_in(reply.headers());
}

}  // namespace polder::grpc::detail
