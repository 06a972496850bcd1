// From a listener to its connections, and the version that each speaks.
#include <algorithm>
#include <polder/fiber.hpp>
#include <polder/inspect.hpp>
#include <polder/serve.hpp>

#include "http/host/host_http.hpp"
#include "http/http1/connection.hpp"
#include "http/http2/server.hpp"
#include "support/guarded.hpp"

namespace polder::http {

namespace {

using detail::Connection;
using detail::Service;

// So many clients at once are told that the server is full. Any more wait in the listener's backlog.
constexpr std::size_t most_refusals = 1024;

/// One client, from its first byte to its last. While it is idle, this is all that it holds.
class Visitor final : public ResumableConnection {
 public:
  /// Without `places` there is always room.
  Visitor(Service& service, std::unique_ptr<Stream> stream, support::Quota* places)
      : service_(service), stream_(std::move(stream)), places_(places), is_refused_(places && !places->try_take(1)) {}

  ~Visitor() override {
    http2_.reset();
    stream_.reset();
    if (places_ && !is_refused_) places_->give_back(1);
  }

  Result<std::optional<Trigger>> run() override {
    Result<std::optional<Trigger>> idle = allocating([this] { return run_or_throw(); });
    // A handshake that fails is the client's affair.
    return !idle && places_ && idle.error() != Errc::out_of_memory ? std::nullopt : std::move(idle);
  }

 private:
  Result<std::optional<Trigger>> run_or_throw() {
    if (!http1_) POLDER_TRY(open());
    if (!http2_) {
      Connection connection(service_, *stream_, caller_);
      if (is_refused_) {
        connection.refuse(503, Error(Errc::limit_reached, "the server has too many connections"));
        return std::nullopt;
      }
      const Connection::Stop stop = connection.serve(*http1_, offers_http2() && !caller_.security);
      if (stop == Connection::Stop::over) return std::nullopt;
      if (stop == Connection::Stop::idle) return http1_->idler.trigger();
      http2_ = detail::open_http2(service_, *stream_, caller_, connection.unread());
    }
    return http2_->run();
  }

  Result<> open() {
    static constexpr std::array<std::string_view, 3> protocols{"h2", "http/1.1", "http/1.0"};
    const ServerOptions& options = service_.options;
    if (const Result<Address> address = stream_->peer_address()) caller_.address = *address;
    if (options.secure) {
      POLDER_TRY_ASSIGN(stream_,
                        options.secure(std::move(stream_), std::span(protocols).subspan(offers_http2() ? 0 : 1)));
    }
    caller_.security = stream_->security();
    caller_.is_secure = options.secure || caller_.security;
    stream_->set_read_deadline(Deadline::never());
    http1_.emplace(Connection::Lasting{{service_, *stream_}, std::nullopt});
    if (!caller_.security || caller_.security->protocol != "h2") return {};
    if (!offers_http2()) return fail(Errc::not_supported, "this server speaks no HTTP/2");
    http2_ = detail::open_http2(service_, *stream_, caller_, {});
    return {};
  }

  [[nodiscard]] bool offers_http2() const { return service_.options.max_streams != 0 && !is_refused_; }

  Service& service_;
  std::unique_ptr<Stream> stream_;
  support::Quota* const places_;
  const bool is_refused_;
  detail::Caller caller_;
  std::optional<Connection::Lasting> http1_;  // Set once it is open.
  std::unique_ptr<ResumableConnection> http2_;
};

Result<> run_in_this_fiber(ResumableConnection& connection) {
  for (;;) {
    POLDER_TRY_ASSIGN(const std::optional<Trigger> idle, connection.run());
    if (!idle) return {};
    Group alarm;
    POLDER_TRY(alarm.spawn_when(*idle, [] {}));
    static_cast<void>(alarm.join());  // If that is cancelled, so is the next `run`.
  }
}

Result<> serve_or_throw(Listener& listener, const Handler& handler, const ServerOptions& options) {
  Service service(handler, options, std::max<std::size_t>(static_cast<std::size_t>(counters().processors), 1));
  if (std::optional<Result<>> served = detail::serve_for_host(listener, service)) return *std::move(served);
  support::Quota connections(options.max_connections);
  const auto open = [&](std::unique_ptr<Stream> stream) {
    return std::make_unique<Visitor>(service, std::move(stream), &connections);
  };
  return serve_resumable(
      listener, open,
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
    const auto run = [&] {
      Visitor visitor(service, std::move(stream), nullptr);
      return run_in_this_fiber(visitor);
    };
    const auto outlast_grace = [&]() -> Result<> {
      POLDER_TRY(wait_for_shutdown());
      service.begin_shutdown();
      return sleep(options.grace);
    };
    return wait_for_shutdown ? with_watcher(outlast_grace, run) : run();
  });
}

}  // namespace polder::http
