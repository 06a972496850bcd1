// gRPC's methods, as HTTP handlers.
//
//     POLDER_TRY(router.post("/echo.Echo/Say", grpc::unary([](grpc::Call&, std::string text) { return text; })));
#pragma once

#include <functional>
#include <polder/catching.hpp>
#include <polder/grpc/common.hpp>
#include <polder/http/handler.hpp>

namespace polder::grpc {

namespace detail {
class ServerCall;
}

/// A call, for the length of its method. One fiber may receive while another sends.
class Call {
 public:
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;

  /// What the client has sent.
  [[nodiscard]] const Metadata& metadata() const { return metadata_; }
  /// For its peer, its security and its shutdown.
  [[nodiscard]] const http::Request& request() const;

  /// The next message, or nothing once the client has sent all. A call that was cancelled can be repeated.
  template <Message T = std::string>
  [[nodiscard]] Result<std::optional<T>> receive() {
    return detail::parse_if_any<T>(receive_bytes());
  }
  /// The message of a client that sends exactly one.
  template <Message T = std::string>
  [[nodiscard]] Result<T> receive_only() {
    return detail::parse<T>(receive_only_bytes());
  }

  /// Waits while the client is behind. If that wait is cancelled, later sends and the call fail too.
  template <class T>
  [[nodiscard]] Result<> send(const T& message) {
    return detail::with_bytes_of(message, [this](std::string_view bytes) { return send_bytes(bytes); });
  }
  /// Sends `initial_metadata` now. Otherwise it goes with the first message, or with the status.
  [[nodiscard]] Result<> send_metadata();

  Metadata initial_metadata;
  /// It goes with the status, once the method has returned.
  Metadata trailing_metadata;

 private:
  friend class detail::ServerCall;

  explicit Call(detail::ServerCall& state) : state_(state) {}

  Result<std::optional<std::string>> receive_bytes();
  Result<std::string> receive_only_bytes();
  Result<> send_bytes(std::string_view message);

  detail::ServerCall& state_;
  Metadata metadata_;
};

namespace detail {

http::Handler make_handler(std::function<Result<>(Call&)> method, const Options& options, bool is_unary);

template <class Outcome, class In>
http::Handler make_unary(std::function<Outcome(Call&, In)> method, const Options& options) {
  const auto answer = [method = std::move(method)](Call& call) -> Result<> {
    POLDER_TRY_ASSIGN(auto asked, call.receive_only<std::remove_cvref_t<In>>());
    POLDER_TRY_ASSIGN(const auto reply, catching([&] { return method(call, std::move(asked)); }));
    return call.send(reply);
  };
  return make_handler(answer, options, true);
}

}  // namespace detail

/// A method of any kind, for the route `POST /package.Service/Method`. It runs in a `with_timeout` of the client's
/// deadline, and is cancelled if the client gives up. Its result is the status. An error that has no `Code` goes to the
/// server's `on_error`, and the client gets none of its words.
[[nodiscard]] inline http::Handler streaming(std::function<Result<>(Call&)> method, const Options& options = {}) {
  return detail::make_handler(std::move(method), options, false);
}

/// The same for a method that takes a `Call&` and one `Message`, and gives one, or a `Result` of one.
template <class Method>
[[nodiscard]] http::Handler unary(Method method, const Options& options = {}) {
  return detail::make_unary(std::function(std::move(method)), options);
}

}  // namespace polder::grpc
