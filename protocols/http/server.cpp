// From a listener to its connections.
#include <algorithm>
#include <polder/serve.hpp>

#include "http/connection.hpp"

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

struct FreePlace {
  void operator()(Semaphore* places) const { places->release(); }
};

void run_socket(Service& service, Semaphore& places, TcpStream accepted) {
  const std::unique_ptr<Semaphore, FreePlace> place(places.try_acquire() ? &places : nullptr);
  auto stream = std::make_unique<TcpStream>(std::move(accepted));
  const TcpStream* socket = stream.get();
  // A handshake that fails is the client's affair.
  static_cast<void>(run_connection(service, std::move(stream), socket, place ? Admission::serve : Admission::refuse));
}

}  // namespace

Result<> serve(TcpListener& listener, const Handler& handler, const ServerOptions& options) {
  if (!handler) return fail(Errc::invalid_argument, "serve: the handler is empty");
  Service service(handler, options);
  Semaphore places(options.max_connections);
  const auto run = [&](TcpStream accepted) {
    run_socket(service, places, std::move(accepted));
    return Result<>();
  };
  return polder::serve(
      listener, run,
      {.max_connections = std::min<std::size_t>(options.max_connections, SIZE_MAX - most_refusals) + most_refusals,
       .grace = options.grace,
       .on_error = options.on_error,
       .fiber = options.fiber,
       .on_shutdown = [&service] { service.begin_shutdown(); }});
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
