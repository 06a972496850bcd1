// From a listener to its connections.
#include <polder/fiber.hpp>
#include <polder/serve.hpp>

#include "http/connection.hpp"
#include "support/catching.hpp"

namespace polder::http {

namespace {

using detail::Service;

// So many clients at once are told that the server is full. Any more wait in the listener's backlog.
constexpr std::size_t most_refusals = 1024;

enum class Admission : std::uint8_t { serve, refuse };

Result<> run_connection(Service& service, std::unique_ptr<Stream> stream, const TcpStream* socket,
                        Admission admission) {
  if (service.options.secure) {
    POLDER_TRY_ASSIGN(stream, service.options.secure(std::move(stream)));
  }
  detail::Connection connection(service, *stream, socket);
  if (admission == Admission::serve) {
    connection.serve();
  } else {
    connection.refuse(503, "the server has too many connections");
  }
  return {};
}

// A handshake that fails is the client's affair, and must not cancel the group.
void run_socket(Service& service, TcpStream accepted, Admission admission) {
  auto stream = std::make_unique<TcpStream>(std::move(accepted));
  const TcpStream* socket = stream.get();
  static_cast<void>(run_connection(service, std::move(stream), socket, admission));
}

}  // namespace

Result<> serve(TcpListener& listener, const Handler& handler, const ServerOptions& options) {
  if (!handler) return fail(Errc::invalid_argument, "serve: the handler is empty");
  Service service(handler, options);
  Semaphore places(options.max_connections);

  // The connections are in a group of their own, so that `polder::serve` returns as soon as the listener
  // closes, and the idle ones can be told.
  Group connections;
  const auto admit = [&](TcpStream accepted) -> Result<> {
    if (!places.try_acquire()) {
      run_socket(service, std::move(accepted), Admission::refuse);
      return {};
    }
    Result<> spawned = connections.spawn(
        [&, socket = std::move(accepted)]() mutable {
          const Result<> ran = support::catching([&] {
            run_socket(service, std::move(socket), Admission::serve);
            return Result<>();
          });
          places.release();
          if (!ran) service.report(ran.error());
        },
        options.fiber);
    if (!spawned) places.release();
    return spawned;
  };
  POLDER_TRY(
      polder::serve(listener, admit, {.max_connections = most_refusals, .grace = {}, .on_error = options.on_error}));

  service.begin_shutdown();
  static_cast<void>(with_timeout(options.grace, [&] { return connections.join(); }));
  return {};
}

Result<> serve(std::string_view host_and_port, const Handler& handler, const ServerOptions& options) {
  POLDER_TRY_ASSIGN(TcpListener listener, listen(host_and_port));
  return serve(listener, handler, options);
}

Result<> serve_connection(std::unique_ptr<Stream> stream, const Handler& handler, const ServerOptions& options) {
  if (!stream || !handler) return fail(Errc::invalid_argument, "serve_connection: the stream or the handler is empty");
  Service service(handler, options);
  const TcpStream* no_socket = nullptr;
  return run_connection(service, std::move(stream), no_socket, Admission::serve);
}

}  // namespace polder::http
