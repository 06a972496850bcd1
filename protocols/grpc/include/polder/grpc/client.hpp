// A gRPC client.
//
//     const polder::grpc::Client client("http://127.0.0.1:9000");
//     POLDER_TRY_ASSIGN(const auto reply, client.call<HelloReply>("/helloworld.Greeter/SayHello", request));
#pragma once

#include <memory>
#include <polder/grpc/common.hpp>
#include <polder/http/client.hpp>

namespace polder::grpc {

/// A streaming call. One fiber may send while another receives. Destroying it cancels the call.
class ClientCall {
 public:
  ClientCall(ClientCall&& other) noexcept;
  ClientCall& operator=(ClientCall&& other) noexcept;
  ~ClientCall();

  /// Waits while the server is behind. Fails with `closed` once the call takes no more, and `receive` then tells why.
  /// After `cancelled`, nothing was sent.
  template <class T>
  [[nodiscard]] Result<> send(const T& message) {
    return detail::with_bytes_of(message, [this](std::string_view bytes) { return send_bytes(bytes); });
  }
  /// Tells the server that no more will come.
  void close_send();

  /// The next message, or nothing once the call has succeeded. Any other status is an error. A call that was cancelled
  /// can be repeated.
  template <Message T = std::string>
  [[nodiscard]] Result<std::optional<T>> receive() {
    return detail::parse_if_any<T>(receive_bytes());
  }
  /// For a server that sends exactly one message: calls `close_send`, and waits for that and for the status.
  template <Message T = std::string>
  [[nodiscard]] Result<T> receive_only() {
    return detail::parse<T>(receive_only_bytes());
  }

  /// Waits for it. Call it from the fiber that receives.
  [[nodiscard]] Result<Metadata> initial_metadata();
  /// For once `receive` has given the status.
  [[nodiscard]] const Metadata& trailing_metadata() const;

 private:
  friend class Client;
  class State;

  explicit ClientCall(std::unique_ptr<State> state);

  Result<> send_bytes(std::string_view message);
  Result<std::optional<std::string>> receive_bytes();
  Result<std::string> receive_only_bytes();

  std::unique_ptr<State> state_;
};

struct CallOptions {
  Metadata metadata{};
  /// These get what the server sends, if they are not null.
  Metadata* initial_metadata = nullptr;
  Metadata* trailing_metadata = nullptr;
};

/// Calls one server. Any number of fibers may use it, or its copies, which share its connections.
///
/// A call's deadline is the `current_deadline` at its start, and the server learns it. An error has the server's `Code`
/// and message. A server that cannot be reached gives `unavailable`, with the cause.
class Client {
 public:
  /// `url` is such as `http://127.0.0.1:9000`. For `https`, give `http.secure` a `tls::Client`.
  explicit Client(std::string url, const Options& options = {}, http::ClientOptions http = {});

  /// A unary call. `method` is such as `/package.Service/Method`.
  template <Message Out = std::string, class In>
  [[nodiscard]] Result<Out> call(std::string_view method, const In& message, const CallOptions& options = {}) const {
    const auto send = [&](std::string_view bytes) { return call_with_bytes(method, bytes, options); };
    return detail::parse<Out>(detail::with_bytes_of(message, send));
  }

  /// Begins a call of any kind. It does not wait for the server.
  [[nodiscard]] Result<ClientCall> start(std::string_view method, const Metadata& metadata = {}) const;

 private:
  Result<http::ClientRequest> request_for(std::string_view method, const Metadata& metadata, Deadline deadline) const;
  Result<std::string> call_with_bytes(std::string_view method, std::string_view message,
                                      const CallOptions& options) const;

  std::string url_;
  Options options_;
  http::Client http_;
};

}  // namespace polder::grpc
