// Requests through the host, which has the connections, the names and the TLS.
#include <polder/inspect.hpp>

#include "http/host/host_http.hpp"
#include "http/message/fields.hpp"
#include "http/wasihttp/bodies.hpp"
#include "support/text.hpp"

namespace polder::http::detail {

namespace {

using HostRequest = wasi::Owned<http_own_request_t, http_request_drop_own>;
using HostResponse = wasi::Owned<http_own_response_t, http_response_drop_own>;

// The client keeps its own time for the head and the body, so the host's limits must not come first.
http_own_request_options_t host_options(const ClientOptions& options) {
  const http_own_request_options_t made = http_constructor_request_options();
  const auto set = [&](auto setter, Duration limit) {
    constexpr Clock::duration year = std::chrono::years(1);
    host_option_u64_t nanoseconds{true, static_cast<std::uint64_t>(std::min(limit.value(), year).count())};
    wasi::Returned<http_result_void_request_options_error_t, http_result_void_request_options_error_free> unheeded;
    setter(http_borrow_request_options(made), &nanoseconds, &unheeded);
  };
  set(http_method_request_options_set_connect_timeout, options.connect_timeout);
  set(http_method_request_options_set_first_byte_timeout, Duration::forever());
  set(http_method_request_options_set_between_bytes_timeout, Duration::forever());
  return made;
}

class HostTransfer final : public Transfer, private wasi::Waitable {
 public:
  HostTransfer(bool is_secure, const ClientOptions& options) : is_secure_(is_secure), options_(options) {}

  ~HostTransfer() override {
    if (call_ == 0) return;
    unwatch();
    finish_call(host_subtask_cancel(call_));
  }

  Result<> begin(const RequestHead& head) override {
    if (asks_to_upgrade(head.headers)) return fail(Errc::not_supported, "a wasi:http host cannot switch protocols");
    if (!support::equals_ignoring_case(head.headers.get("Host").value_or(head.authority), head.authority))
      return fail(Errc::not_supported, "a wasi:http host takes the Host header from the URL");
    POLDER_TRY_ASSIGN(HostFields fields, to_host(head.headers, head.body_size));
    upload_.emplace(head.has_body, options_.write_timeout);
    http_option_own_request_options_t limits{true, host_options(options_)};
    http_tuple2_own_request_future_result_void_error_code_t made{};
    http_static_request_new(fields.release(), &upload_->contents, upload_->trailers(), &limits, &made);
    HostRequest request(made.f0);
    transmission_ = decltype(transmission_)(made.f1);
    POLDER_TRY(address(http_borrow_request(request.get()), head));

    const host_subtask_status_t started = wasi_http_client_send(request.release(), &answer_);
    if (HOST_SUBTASK_STATE(started) == HOST_SUBTASK_RETURNED) {
      take_answer();
      wake_receiver();  // A streamed request begins in a fiber of its own, so the caller may be waiting already.
    } else {
      call_ = HOST_SUBTASK_HANDLE(started);
      watch(call_);
    }
    return {};
  }

  Result<> write(Bytes bytes) override { return upload_->write(bytes); }
  Result<> flush() override { return {}; }
  Result<> end(const Headers& trailers) override { return upload_->end(trailers); }

  void cut() override {
    if (upload_) upload_->cut();
    if (body_) body_->cut();
    is_cut_ = true;
    wake_receiver();
  }

  Result<Head> receive_head(std::string_view /*method*/) override {
    POLDER_TRY(waits_.retry(wasi::Lane::read, [this]() -> Result<> {
      if (response_ || failure_) return {};
      return fail(is_cut_ ? Errc::closed : Errc::would_block);
    }));
    if (failure_) return fail(from_host(*std::exchange(failure_, std::nullopt)));
    const http_borrow_response_t response = http_borrow_response(response_.get());
    Head head{.status = http_method_response_get_status_code(response)};
    POLDER_TRY_ASSIGN(head.headers, from_host(HostFields(http_method_response_get_headers(response))));
    head.body_size = declared_size(head.headers);
    body_ = IncomingBody::of(response_, http_static_response_consume_body);
    return head;
  }

  Result<std::size_t> read(std::span<std::byte> into) override {
    if (is_cut_) return fail(Errc::closed);
    return into.empty() ? Result<std::size_t>(0) : body_->read(into);
  }

  bool has_input() override { return body_->is_readable(); }
  bool body_has_ended() override { return body_->is_exhausted() && *body_->end(); }
  Headers take_trailers() override { return std::move(body_->trailers); }
  Retry retry_after(const Error& /*error*/) override { return Retry::never; }
  [[nodiscard]] bool shows_interim_responses() const override { return false; }

 private:
  Result<> address(http_borrow_request_t request, const RequestHead& head) const {
    http_method_t method = method_named(head.method);
    http_option_scheme_t scheme{true,
                                {.tag = static_cast<std::uint8_t>(is_secure_ ? HTTP_SCHEME_HTTPS : HTTP_SCHEME_HTTP)}};
    host_option_string_t authority{true, wasi::to_host(head.authority)};
    host_option_string_t target{true, wasi::to_host(head.target)};
    std::array<http_result_void_void_t, 4> outcomes{};
    http_method_request_set_method(request, &method, &outcomes.at(0));
    http_method_request_set_scheme(request, &scheme, &outcomes.at(1));
    http_method_request_set_authority(request, &authority, &outcomes.at(2));
    http_method_request_set_path_with_query(request, &target, &outcomes.at(3));
    if (std::ranges::none_of(outcomes, &http_result_void_void_t::is_err)) return {};
    return fail(Errc::invalid_argument, "the host refuses this method or URL");
  }

  void wake_receiver() {
    wasi::WakeList woken;
    waits_.notify({.read = true}, woken);
  }

  void on_event(wasi::Code code, wasi::WakeList& woken) override {
    if (code != HOST_SUBTASK_RETURNED) return;
    unwatch();
    finish_call(code);
    waits_.notify({.read = true}, woken);
  }

  void finish_call(wasi::Code code) {
    host_subtask_drop(std::exchange(call_, 0));
    if (code == HOST_SUBTASK_RETURNED) take_answer();
  }

  void take_answer() {
    if (answer_.is_err) {
      failure_ = answer_.val.err;
    } else {
      response_ = HostResponse(answer_.val.ok);
    }
  }

  const bool is_secure_;
  const ClientOptions& options_;
  wasi::Id call_ = 0;
  bool is_cut_ = false;
  wasi_http_client_result_own_response_error_code_t answer_{};
  std::optional<http_error_code_t> failure_;
  HostResponse response_;
  // Wasmtime keeps the connection for as long as this or a body lasts.
  wasi::Owned<wasi::Id, http_future_result_void_error_code_drop_readable> transmission_;
  std::optional<OutgoingBody> upload_;
  std::unique_ptr<IncomingBody> body_;
  wasi::PollDesc waits_;
};

}  // namespace

bool sends_through_host(const ClientOptions& options) { return !options.dial && !is_simulated(); }

Result<std::unique_ptr<Transfer>> start_transfer_by_host(const Url& url, const ClientOptions& options) {
  const auto refuse = [](const std::string& option) {
    return fail(Errc::not_supported,
                "a wasi:http host makes the connection itself; leave ClientOptions::" + option + " unset");
  };
  if (url.is_secure && options.secure) return refuse("secure");
  if (!options.proxy.value_or("").empty()) return refuse("proxy");
  if (options.version == Version::http_2) return refuse("version");
  return std::make_unique<HostTransfer>(url.is_secure, options);
}

}  // namespace polder::http::detail
