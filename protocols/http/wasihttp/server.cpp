// The host's requests, each in a fiber of its own.
#include <polder/catching.hpp>
#include <polder/fiber.hpp>
#include <polder/inspect.hpp>

#include "backends/wasihttp/tasks.hpp"
#include "http/host/host_http.hpp"
#include "http/server/batching_wire.hpp"
#include "http/server/call.hpp"
#include "http/wasihttp/bodies.hpp"

namespace polder::http::detail {

namespace {

std::string text_of(void (*get)(http_borrow_request_t, host_option_string_t*), http_borrow_request_t request) {
  wasi::Returned<host_option_string_t, host_option_string_free> text;
  get(request, &text);
  return std::string(text.is_some ? wasi::to_view(text.val) : "");
}

class HostWire final : public BatchingWire {
 public:
  explicit HostWire(wasi::Task& task) : task_(task) {}

  /// Takes the task's request. If that fails, it can still be answered.
  Result<> take_request(Caller& caller) {
    const http_borrow_request_t request = http_borrow_request(task_.request.get());
    wasi::Returned<http_method_t, http_method_free> method;
    http_method_request_get_method(request, &method);
    request_.method = method_name(method);
    request_.target = text_of(http_method_request_get_path_with_query, request);
    if (request_.target.empty()) request_.target = "/";
    wasi::Returned<http_option_scheme_t, http_option_scheme_free> scheme;
    http_method_request_get_scheme(request, &scheme);
    caller.is_secure = scheme.is_some && scheme.val.tag == HTTP_SCHEME_HTTPS;
    const std::string authority = text_of(http_method_request_get_authority, request);
    POLDER_TRY_ASSIGN(request_.headers, from_host(HostFields(http_method_request_get_headers(request))));
    if (!authority.empty() && !request_.headers.get("Host")) POLDER_TRY(request_.headers.add("Host", authority));
    request_.body_size = declared_size(request_.headers);
    return {};
  }

  [[nodiscard]] std::size_t head_size() const {
    std::size_t size = request_.method.size() + request_.target.size();
    for (const auto [name, value] : request_.headers) size += name.size() + value.size();
    return size;
  }

  Head& head() override { return request_; }
  [[nodiscard]] std::optional<std::uint64_t> body_size() const override {
    if (!request_.body_size) body();
    return is_empty_ ? 0 : request_.body_size;
  }
  [[nodiscard]] const Headers& trailers() const override { return body().trailers; }
  bool has_input() override { return body().is_readable(); }
  Result<> wait_for_input() override { return body().wait_readable(); }
  Result<> wait_until_gone(Mutex& /*output_turn*/) override { return task_.wait_until_given_up(); }
  // The host sends `100 Continue` at the first read, and has no way to send any other.
  Result<> send_interim(unsigned /*status*/, const Headers& /*headers*/) override { return {}; }

  Result<std::size_t> read(std::span<std::byte> into) override {
    return into.empty() ? Result<std::size_t>(0) : body().read(into);
  }

  Result<> begin(ResponseHead head) override {
    status_ = head.status;
    POLDER_TRY_ASSIGN(fields_, to_host(head.headers, is_bodiless(head.status) ? std::nullopt : head.body_size));
    return {};
  }

  Result<> end(Headers& trailers) override {
    POLDER_TRY(flush());
    POLDER_TRY(response_->end(trailers));
    return response_->wait_until_taken();
  }

  [[nodiscard]] bool is_committed() const override { return response_.has_value(); }
  bool is_broken() override { return task_.is_given_up(); }
  [[nodiscard]] bool can_switch() const override { return false; }

  void cut() override {
    if (!response_) return;
    response_->cut();
    // The host may end the instance with the task, and would then take the body for whole.
    static_cast<void>(shielded([this] { return response_->wait_until_taken(); }));
  }

 private:
  // Taking it costs the host a stream and two futures, so that waits until the handler asks.
  IncomingBody& body() const {
    if (body_) return *body_;
    body_ = IncomingBody::of(task_.request, http_static_request_consume_body);
    // The host keeps `Transfer-Encoding` to itself, so only a look tells a request with no body.
    is_empty_ = !request_.body_size && body_->poll_readable() && body_->is_exhausted() && *body_->end();
    return *body_;
  }

  Result<> commit() override {
    if (!fields_) fields_ = HostFields(http_constructor_fields());
    response_.emplace(has_body(status_, request_.method), write_timeout());
    http_tuple2_own_response_future_result_void_error_code_t made{};
    http_static_response_new(fields_.release(), &response_->contents, response_->trailers(), &made);
    http_future_result_void_error_code_drop_readable(made.f1);
    http_result_void_void_t outcome{};
    http_method_response_set_status_code(http_borrow_response(made.f0), static_cast<std::uint16_t>(status_), &outcome);
    task_.respond({.is_err = false, .val = {.ok = made.f0}});
    return {};
  }

  Result<> send(Bytes& bytes) override {
    Result<> sent = response_->write(bytes);
    if (response_->is_broken()) task_.give_up();
    return sent;
  }

  wasi::Task& task_;
  Head request_{.is_from_host = true};
  mutable std::unique_ptr<IncomingBody> body_;
  mutable bool is_empty_ = false;

  unsigned status_ = 500;
  HostFields fields_;
  std::optional<OutgoingBody> response_;
};

struct EndTask {
  void operator()(wasi::Task* task) const { task->end(); }
};

void answer(Service& service, wasi::Task& task, bool is_one_too_many) {
  const ServerOptions& options = service.options;
  HostWire wire(task);
  Caller caller;
  const Result<> taken = wire.take_request(caller);
  Call call(service, wire, caller);
  if (!taken) return call.refuse(400, taken.error());
  if (is_one_too_many) return call.refuse(503, Error(Errc::limit_reached, "the server has too many requests"));
  if (wire.head_size() <= options.max_head_size) return call.answer();
  call.refuse(431,
              Error(Errc::too_large, "the head is larger than " + std::to_string(options.max_head_size) + " bytes"));
}

Result<> serve_tasks(Listener& listener, Service& service) {
  const ServerOptions& options = service.options;
  if (options.secure)
    return fail(Errc::not_supported, "serve: a wasi:http host does the TLS itself; leave ServerOptions::secure unset");
  Group handlers;
  const auto admit_all = [&]() -> Result<> {
    for (wasi::PollDesc arrivals;;) {
      POLDER_TRY_ASSIGN(wasi::Task* const arrived, wasi::Task::next(arrivals));
      auto handle = [&service, task = std::unique_ptr<wasi::Task, EndTask>(arrived),
                     is_full = handlers.size() >= options.max_connections] {
        if (const Result<> done = catching([&] { answer(service, *task, is_full); }); !done)
          service.report(done.error());
      };
      if (const Result<> spawned = handlers.spawn(std::move(handle), options.fiber); !spawned)
        service.report(spawned.error());
    }
  };
  const Result<> ended = with_watcher([&] { return listener.wait_until_closed(); }, admit_all);
  if (is_cancelled() || ended.error() != Errc::cancelled) return ended;
  service.begin_shutdown();
  static_cast<void>(handlers.wait(options.grace));
  return {};
}

}  // namespace

std::optional<Result<>> serve_for_host(Listener& listener, Service& service) {
  if (is_simulated() || !dynamic_cast<TcpListener*>(&listener)) return std::nullopt;
  return serve_tasks(listener, service);
}

}  // namespace polder::http::detail
