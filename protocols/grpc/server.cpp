#include <polder/catching.hpp>
#include <polder/fiber.hpp>
#include <polder/grpc/server.hpp>

#include "grpc/fields.hpp"
#include "grpc/messages.hpp"
#include "http/message/fields.hpp"
#include "http/server/call.hpp"
#include "support/guarded.hpp"

namespace polder::grpc {

class detail::ServerCall {
 public:
  ServerCall(http::Request& request, http::Response& response, const Options& options, bool is_unary)
      : request(request),
        reader([&request](std::span<std::byte> into) { return request.read(into); }, options.max_message_size),
        response_(response),
        compresses_(options.compresses && request.headers().has_token("grpc-accept-encoding", "gzip")),
        is_unary_(is_unary) {}

  Result<> answer(const std::function<Result<>(Call&)>& method) {
    Call call(*this);
    Result<> outcome = support::guarded([&] { return run(method, call); });
    if (outcome) outcome = written_;
    if (!outcome && http::detail::Call::of(request).is_unheard()) return outcome;
    http::Headers last;
    if (Result<> added = add_metadata(last, call.trailing_metadata); !added && outcome) outcome = std::move(added);
    if (!call.initial_metadata.entries.empty()) {
      if (Result<> begun = begin(call); !begun && outcome) outcome = std::move(begun);
    }
    add_outcome(last, outcome);
    if (has_begun_) {
      response_.trailers() = std::move(last);
      return {};
    }
    // With no message, one block of fields is both the head and the trailers.
    add_own_fields();
    for (const auto [name, value] : last) TrustedFields::add(response_.headers(), name, value);
    return {};
  }

  Result<> send(const Call& call, std::string_view message) {
    POLDER_TRY_ASSIGN(const Framed framed, frame(message, compresses_));
    POLDER_TRY(begin(call));
    if (written_) written_ = response_.write(framed.prefix);
    if (written_) written_ = response_.write(framed.payload());
    POLDER_TRY(Result<>(written_));
    return is_unary_ ? Result<>() : response_.flush();
  }

  Result<> send_metadata(const Call& call) {
    POLDER_TRY(begin(call));
    return response_.flush();
  }

  const http::Request& request;
  MessageReader reader;
  std::optional<std::string> only;

 private:
  using TrustedFields = http::detail::TrustedFields;

  Result<> run(const std::function<Result<>(Call&)>& method, Call& call) {
    const http::Headers& fields = request.headers();
    const auto given = fields.get("grpc-timeout");
    const auto timeout = given ? parse_timeout(*given) : Duration::forever();
    if (!timeout) return fail(Code::internal, "grpc-timeout is malformed");
    reader.encoding = fields.get("grpc-encoding").value_or("identity");
    if (reader.encoding != "identity" && reader.encoding != "gzip")
      return fail(Code::unimplemented, "the only compression here is gzip");
    POLDER_TRY_ASSIGN(call.metadata_, metadata_in(fields));
    return with_timeout(*timeout, [&] { return method(call); });
  }

  void add_own_fields() {
    TrustedFields::add(response_.headers(), "content-type", "application/grpc");
    TrustedFields::add(response_.headers(), "grpc-accept-encoding", "gzip");
    if (compresses_) TrustedFields::add(response_.headers(), "grpc-encoding", "gzip");
  }

  Result<> begin(const Call& call) {
    if (has_begun_) return {};
    POLDER_TRY(add_metadata(response_.headers(), call.initial_metadata));
    add_own_fields();
    has_begun_ = true;
    return response_.write("");
  }

  void add_outcome(http::Headers& fields, const Result<>& outcome) const {
    if (outcome) return add_status(fields, Code::ok, "");
    const Error& error = outcome.error();
    if (has_code(error)) return add_status(fields, code_of(error), error.message());
    const http::detail::Call& call = http::detail::Call::of(request);
    if (error != Errc::timed_out && !call.is_refused()) call.report(error);
    add_status(fields, code_of(error), make_error_code(code_of(error)).message());
  }

  http::Response& response_;
  const bool compresses_;
  const bool is_unary_;
  bool has_begun_ = false;
  Result<> written_;  // A failure may have left half a message, so none can follow.
};

const http::Request& Call::request() const { return state_.request; }

Result<std::optional<std::string>> Call::receive_bytes() {
  return allocating([this] { return state_.reader.next(); });
}

Result<std::string> Call::receive_only_bytes() {
  return detail::only_message([this] { return receive_bytes(); }, state_.only);
}

Result<> Call::send_bytes(std::string_view message) { return state_.send(*this, message); }

Result<> Call::send_metadata() {
  return allocating([this] { return state_.send_metadata(*this); });
}

http::Handler detail::make_handler(std::function<Result<>(Call&)> method, const Options& options, bool is_unary) {
  if (!method) return {};
  return [method = std::move(method), options, is_unary](http::Request& request, http::Response& response) {
    if (!http::detail::is_grpc(request.headers())) return response.send_status(415, "this path speaks only gRPC");
    return allocating([&] { return ServerCall(request, response, options, is_unary).answer(method); });
  };
}

}  // namespace polder::grpc
