// From a listener to its connections, and the version that each speaks.
#include <algorithm>
#include <polder/catching.hpp>
#include <polder/fiber.hpp>
#include <polder/inspect.hpp>
#include <polder/serve.hpp>

#include "http/host_http.hpp"
#include "http/http1/connection.hpp"
#include "http/http2/server.hpp"

namespace polder::http {

namespace {

using detail::Service;

// So many clients at once are told that the server is full. Any more wait in the listener's backlog.
constexpr std::size_t most_refusals = 1024;

enum class Admission : std::uint8_t { serve, refuse };

Result<> run_connection(Service& service, std::unique_ptr<Stream> stream, Admission admission) {
  static constexpr std::array<std::string_view, 3> protocols{"h2", "http/1.1", "http/1.0"};
  const ServerOptions& options = service.options;
  const bool offers_http2 = options.max_streams != 0 && admission == Admission::serve;

  detail::Caller caller;
  if (const auto* socket = dynamic_cast<const TcpStream*>(stream.get())) {
    if (const Result<Address> address = socket->peer_address()) caller.address = *address;
  }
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

struct FreePlace {
  void operator()(std::atomic<std::size_t>* taken) const { --*taken; }
};
using Place = std::unique_ptr<std::atomic<std::size_t>, FreePlace>;

Place try_take_place(std::atomic<std::size_t>& taken, std::size_t most) {
  for (std::size_t count = taken; count < most;) {
    if (taken.compare_exchange_weak(count, count + 1)) return Place(&taken);
  }
  return nullptr;
}

Result<> serve_or_throw(Listener& listener, const Handler& handler, const ServerOptions& options) {
  Service service(handler, options, std::max<std::size_t>(static_cast<std::size_t>(counters().processors), 1));
  if (std::optional<Result<>> served = detail::serve_for_host(listener, service)) return *std::move(served);
  std::atomic<std::size_t> places_taken = 0;
  const auto run = [&](std::unique_ptr<Stream> stream) {
    const Place place = try_take_place(places_taken, options.max_connections);
    // A handshake that fails is the client's affair.
    static_cast<void>(run_connection(service, std::move(stream), place ? Admission::serve : Admission::refuse));
    return Result<>();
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
  return catching([&] { return serve_or_throw(listener, handler, options); });
}

Result<> serve(std::string_view host_and_port, const Handler& handler, const ServerOptions& options) {
  POLDER_TRY_ASSIGN(TcpListener listener, listen(host_and_port));
  return serve(listener, handler, options);
}

Result<> serve_connection(std::unique_ptr<Stream> stream, const Handler& handler, const ServerOptions& options,
                          const std::function<Result<>()>& wait_for_shutdown) {
  if (!stream || !handler) return fail(Errc::invalid_argument, "serve_connection: the stream or the handler is empty");
  Service service(handler, options);
  const auto run = [&] { return run_connection(service, std::move(stream), Admission::serve); };
  const auto outlast_grace = [&]() -> Result<> {
    POLDER_TRY(wait_for_shutdown());
    service.begin_shutdown();
    return sleep(options.grace);
  };
  return wait_for_shutdown ? with_watcher(outlast_grace, run) : run();
}

}  // namespace polder::http
