// From a listener to its connections, and the version that each speaks.
#include <algorithm>
#include <polder/fiber.hpp>
#include <polder/inspect.hpp>
#include <polder/serve.hpp>

#include "http/host/host_http.hpp"
#include "http/http1/connection.hpp"
#include "http/http2/server.hpp"
#include "support/guarded.hpp"
#include "support/scope_exit.hpp"

namespace polder::http {

namespace {

using detail::Service;

// So many clients at once are told that the server is full. Any more wait in the listener's backlog.
constexpr std::size_t most_refusals = 1024;

enum class Admission : std::uint8_t { serve, refuse };

Result<> run_or_throw(Service& service, std::unique_ptr<Stream> stream, Admission admission) {
  static constexpr std::array<std::string_view, 3> protocols{"h2", "http/1.1", "http/1.0"};
  const ServerOptions& options = service.options;
  const bool offers_http2 = options.max_streams != 0 && admission == Admission::serve;

  detail::Caller caller;
  if (const Result<Address> address = stream->peer_address()) caller.address = *address;
  if (options.secure) {
    POLDER_TRY_ASSIGN(stream, options.secure(std::move(stream), std::span(protocols).subspan(offers_http2 ? 0 : 1)));
  }
  caller.security = stream->security();
  caller.is_secure = options.secure || caller.security;

  std::string http2_start;
  if (!caller.security || caller.security->protocol != "h2") {
    detail::Connection connection(service, *stream, caller);
    if (admission == Admission::refuse)
      connection.refuse(503, Error(Errc::limit_reached, "the server has too many connections"));
    if (admission == Admission::refuse || !connection.serve(offers_http2 && !caller.security)) return {};
    http2_start = as_text(connection.unread());
  }
  if (offers_http2) detail::serve_http2(service, *stream, caller, as_bytes(http2_start));
  return {};
}

Result<> run_connection(Service& service, std::unique_ptr<Stream> stream, Admission admission) {
  return allocating([&] { return run_or_throw(service, std::move(stream), admission); });
}

Result<> serve_or_throw(Listener& listener, const Handler& handler, const ServerOptions& options) {
  Service service(handler, options, std::max<std::size_t>(static_cast<std::size_t>(counters().processors), 1));
  if (std::optional<Result<>> served = detail::serve_for_host(listener, service)) return *std::move(served);
  support::Quota connections(options.max_connections);
  const auto run = [&](std::unique_ptr<Stream> stream) {
    const bool has_place = connections.try_take(1);
    const support::ScopeExit leave([&] { connections.give_back(has_place ? 1 : 0); });
    Result<> served = run_connection(service, std::move(stream), has_place ? Admission::serve : Admission::refuse);
    // A handshake that fails is the client's affair.
    return !served && served.error() == Errc::out_of_memory ? served : Result<>();
  };
  return serve_streams(
      listener, run,
      {.max_connections = std::min<std::size_t>(options.max_connections, SIZE_MAX - most_refusals) + most_refusals,
       .grace = options.grace,
       .on_error = options.on_error,
       .fiber = options.fiber,
       .on_shutdown = [&service] { service.begin_shutdown(); }});
}

}  // namespace

Result<> serve(Listener& listener, const Handler& handler, const ServerOptions& options) {
  if (!handler) return fail(Errc::invalid_argument, "serve: the handler is empty");
  return support::guarded([&] { return serve_or_throw(listener, handler, options); });
}

Result<> serve(std::string_view host_and_port, const Handler& handler, const ServerOptions& options) {
  POLDER_TRY_ASSIGN(TcpListener listener, listen(host_and_port));
  return serve(listener, handler, options);
}

Result<> serve_connection(std::unique_ptr<Stream> stream, const Handler& handler, const ServerOptions& options,
                          const std::function<Result<>()>& wait_for_shutdown) {
  if (!stream || !handler) return fail(Errc::invalid_argument, "serve_connection: the stream or the handler is empty");
  return allocating([&] {
    Service service(handler, options);
    const auto run = [&] { return run_connection(service, std::move(stream), Admission::serve); };
    const auto outlast_grace = [&]() -> Result<> {
      POLDER_TRY(wait_for_shutdown());
      service.begin_shutdown();
      return sleep(options.grace);
    };
    return wait_for_shutdown ? with_watcher(outlast_grace, run) : run();
  });
}

}  // namespace polder::http
