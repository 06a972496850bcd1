// The entry, polling, names and standard input.
#include "backends/wasip3/wasip3_network.hpp"

#include <algorithm>

#include "backends/waitables/byte_streams.hpp"
#include "wasm/entry.hpp"

// Only a task of WASI 0.3 may wait for its events, so the program runs in this one, to its end.
host_callback_code_t exports_wasi_cli_run_run() {
  polder_start();
  exports_wasi_cli_run_run_return({.is_err = false});
  return HOST_CALLBACK_CODE_EXIT;
}

host_callback_code_t exports_wasi_cli_run_run_callback(host_event_t* /*event*/) { return HOST_CALLBACK_CODE_EXIT; }

// In the place of wasi-libc's import, whose adapter knows only success and failure.
extern "C" void __imported_wasi_snapshot_preview1_proc_exit(int status) {  // NOLINT(bugprone-reserved-identifier)
  wasi_cli_exit_exit_with_code(static_cast<std::uint8_t>(status));
}

namespace polder::detail {

namespace {

class StandardBytes final : public wasi::Input {
 public:
  using Opened = wasi_cli_stdin_tuple2_stream_u8_future_result_void_error_code_t;

  explicit StandardBytes(Opened opened) : Input(nullptr, opened.f0), result_(opened.f1) {}
  ~StandardBytes() override { stop(); }

 private:
  std::pair<wasi::Id, wasi::Code> read_result() override {
    return {result_.get(), wasi_cli_stdin_future_result_void_error_code_read(result_.get(), &outcome_)};
  }
  void cancel_result_read() override { wasi_cli_stdin_future_result_void_error_code_cancel_read(result_.get()); }
  Result<> take_result() override { return outcome_.is_err ? fail(Errc::io_error) : Result<>(); }

  wasi::Owned<wasi::Id, wasi_cli_stdin_future_result_void_error_code_drop_readable> result_;
  wasi_cli_stdin_result_void_error_code_t outcome_{};
};

// What a closed handle has read ahead belongs to the next, so its stream waits here.
[[clang::no_destroy]] constinit std::unique_ptr<StandardBytes> spare_input;

class StandardInput final : public StreamHandle {
 public:
  explicit StandardInput(Network& network) : StreamHandle(network), input_(std::move(spare_input)) {
    if (!input_) {
      StandardBytes::Opened opened{};
      wasi_cli_stdin_read_via_stream(&opened);
      input_ = std::make_unique<StandardBytes>(opened);
    }
    input_->move_to(&desc());
  }

  Result<std::size_t> read(std::span<std::byte> into) override { return input_->read(into); }
  Result<> check_readable() override { return input_->poll_readable() ? Result<>() : fail(Errc::would_block); }
  Result<> watch_input() override { return input_->watch_input(); }
  Result<HangUp> wait_for_hang_up(HangUp /*extent*/) override {
    POLDER_TRY(input_->wait_for_end());
    return HangUp::both;
  }

  void release() override {
    input_->move_to(nullptr);
    if (!spare_input) spare_input = std::move(input_);
  }

 private:
  std::unique_ptr<StandardBytes> input_;
};

Error to_error(const lookup_error_code_t& code) {
  switch (code.tag) {
    case LOOKUP_ERROR_CODE_ACCESS_DENIED:
      return wasi::lookup_denied();
    case LOOKUP_ERROR_CODE_INVALID_ARGUMENT:
      return Error(Errc::invalid_argument);
    case LOOKUP_ERROR_CODE_NAME_UNRESOLVABLE:
      return Error(Errc::name_not_found);
    case LOOKUP_ERROR_CODE_TEMPORARY_RESOLVER_FAILURE:
      return Error(Errc::io_error, "the name lookup failed for now");
    default:
      return Error(Errc::io_error, "the name lookup failed; Wasmtime needs -S allow-ip-name-lookup for it");
  }
}

}  // namespace

void Wasip3Poller::poll(Duration timeout, WakeList& woken) {
  host_event_t event{};
  if (wasi::set_alarm(timeout)) {
    host_waitable_set_wait(wasi::shared_set(), &event);
  } else {
    host_thread_yield();  // The host's calls get on only while the instance does not run.
    host_waitable_set_poll(wasi::shared_set(), &event);
  }
  wasi::Waitable::deliver_from(event, woken);
}

// WASI looks up both families at once, and the caller keeps the one that it asked for.
Result<std::vector<Address>> Wasip3Network::resolve(const std::string& name, Family /*family*/) {
  PollDesc desc;
  wasi::Returned<lookup_result_list_ip_address_error_code_t, lookup_result_list_ip_address_error_code_free> found;
  POLDER_TRY(wasi::await_call(desc, Lane::read, lookup_resolve_addresses(wasi::to_host(name), &found)));
  if (found.is_err) return fail(to_error(found.val.err));
  std::vector<Address> addresses;
  for (const sockets_ip_address_t& ip : std::span(found.val.ok.ptr, found.val.ok.len)) {
    if (!std::ranges::contains(addresses, wasi::to_address(ip))) addresses.push_back(wasi::to_address(ip));
  }
  return addresses;
}

Result<Owned<StreamHandle>> Wasip3Network::open_standard_input() { return make_handle<StandardInput>(*this); }

Result<std::shared_ptr<Network>> make_network(std::size_t /*processors*/) { return std::make_shared<Wasip3Network>(); }

}  // namespace polder::detail
