#include <algorithm>
#include <optional>

#include "backends/waitables/byte_streams.hpp"
#include "backends/wasi/hang_up.hpp"
#include "backends/wasip3/wasip3_network.hpp"

namespace polder::detail {

namespace {

using ResultFuture = wasi::Owned<wasi::Id, sockets_future_result_void_error_code_drop_readable>;

// Wasmtime traps at a million entries in its table, of which an idle connection has twelve.
constexpr std::size_t most_sockets = 40'000;

constexpr std::size_t most_gathered = std::size_t{64} * 1024;

class Socket {
 public:
  explicit Socket(sockets_own_tcp_socket_t raw) : owned_(raw) { ++count; }
  Socket(Socket&&) = default;
  Socket& operator=(Socket&&) = delete;
  ~Socket() { count -= owned_ ? 1 : 0; }

  static Result<> check_limit() {
    return count < most_sockets ? Result<>() : fail(Errc::limit_reached, "an instance has at most 40,000 connections");
  }

  // Accepted sockets inherit the options from their listener.
  static Result<Socket> open(const Address& like) {
    POLDER_TRY(check_limit());
    const auto made = wasi::call(sockets_static_tcp_socket_create, wasi::family_of(like));
    if (!made) return fail(wasi::name_the_limit(made.error()));
    Socket socket(*made);
    static_cast<void>(socket.set_keep_alive(default_keep_alive_seconds));  // A host need not have it.
    return socket;
  }

  [[nodiscard]] sockets_borrow_tcp_socket_t get() const { return sockets_borrow_tcp_socket(owned_.get()); }

  [[nodiscard]] Result<> bind(const Address& address) const {
    sockets_ip_socket_address_t local = wasi::from_address(address);
    return wasi::call(sockets_method_tcp_socket_bind, get(), &local);
  }

  [[nodiscard]] Result<> set_keep_alive(int seconds) const {
    const auto idle = static_cast<std::uint64_t>(Clock::duration(std::chrono::seconds(seconds)).count());
    if (seconds != 0) POLDER_TRY(wasi::call(sockets_method_tcp_socket_set_keep_alive_idle_time, get(), idle));
    return wasi::call(sockets_method_tcp_socket_set_keep_alive_enabled, get(), seconds != 0);
  }

  [[nodiscard]] Result<Address> local_address() const {
    POLDER_TRY_ASSIGN(const auto address, wasi::call(sockets_method_tcp_socket_get_local_address, get()));
    return wasi::to_address(address);
  }

  [[nodiscard]] Result<Address> remote_address() const {
    POLDER_TRY_ASSIGN(const auto address, wasi::call(sockets_method_tcp_socket_get_remote_address, get()));
    return wasi::to_address(address);
  }

 private:
  static inline std::size_t count = 0;

  wasi::Owned<sockets_own_tcp_socket_t, sockets_tcp_socket_drop_own> owned_;
};

// On a connection, the host's timeout means that it is dead, while `timed_out` promises that it is still usable.
Result<> transfer_outcome(const sockets_result_void_error_code_t& outcome) {
  Result<> result = wasi::to_result(outcome);
  if (result || result.error() != Errc::timed_out) return result;
  return fail(Errc::connection_aborted, "the peer stopped answering");
}

class Received final : public wasi::Input {
 public:
  Received(PollDesc& desc, sockets_tuple2_stream_u8_future_result_void_error_code_t opened)
      : Input(&desc, opened.f0), result_(opened.f1) {}
  ~Received() override { stop(); }

 private:
  std::pair<wasi::Id, wasi::Code> read_result() override {
    return {result_.get(), sockets_future_result_void_error_code_read(result_.get(), &outcome_)};
  }
  void cancel_result_read() override { sockets_future_result_void_error_code_cancel_read(result_.get()); }
  Result<> take_result() override { return transfer_outcome(outcome_); }

  ResultFuture result_;
  sockets_result_void_error_code_t outcome_{};
};

class Connection final : public StreamHandle {
 public:
  Connection(Network& network, Socket socket, const Address& remote)
      : StreamHandle(network), socket_(std::move(socket)) {
    peer = remote;
    sockets_tuple2_stream_u8_future_result_void_error_code_t opened{};
    sockets_method_tcp_socket_receive(socket_->get(), &opened);
    input_.emplace(desc(), opened);
    sent_ = ResultFuture(sockets_method_tcp_socket_send(socket_->get(), output_.open()));
  }

  Result<std::size_t> read(std::span<std::byte> into) override { return input_->read(into); }
  Result<> check_readable() override { return input_->poll_readable() ? Result<>() : fail(Errc::would_block); }
  Result<> watch_input() override { return input_->watch_input(); }

  Result<HangUp> wait_for_hang_up(HangUp extent) override {
    POLDER_TRY(input_->wait_for_end());
    return wait_after_end_of_input(desc(), extent, [this] { return !*input_->end() || !socket_->remote_address(); });
  }

  Result<std::size_t> write(std::span<const Bytes> pieces) override {
    ByteBuffer joined;
    Result<std::size_t> count = output_.write(wasi::gather(pieces, most_gathered, joined));
    if (!count && output_.was_dropped_by_host() && sent_) POLDER_TRY(learn_why_output_failed());
    return count;
  }

  Result<> close_write() override {
    output_.close();
    return {};
  }

  Result<> set_option(SocketOption option, int value) override {
    if (option == SocketOption::keep_alive_seconds) return socket_->set_keep_alive(value);
    if (option == SocketOption::no_delay) return StreamHandle::set_option(option, value);
    const auto size = static_cast<std::uint64_t>(value);
    if (option == SocketOption::receive_buffer_size)
      return wasi::call(sockets_method_tcp_socket_set_receive_buffer_size, socket_->get(), size);
    return wasi::call(sockets_method_tcp_socket_set_send_buffer_size, socket_->get(), size);
  }

  Result<Address> local_address() override { return socket_->local_address(); }

  void release() override {
    output_.close();
    sent_.reset();
    input_.reset();
    socket_.reset();
  }

 private:
  Result<> learn_why_output_failed() {
    sockets_result_void_error_code_t outcome{};
    POLDER_TRY(wasi::await(desc(), Lane::write, sent_.get(),
                           sockets_future_result_void_error_code_read(sent_.get(), &outcome),
                           sockets_future_result_void_error_code_cancel_read));
    sent_.reset();
    return transfer_outcome(outcome);
  }

  std::optional<Socket> socket_;
  std::optional<Received> input_;
  wasi::Output output_{desc()};
  ResultFuture sent_;
};

class Listener final : public ListenerHandle {
 public:
  using Clients = wasi::Owned<wasi::Id, sockets_stream_own_tcp_socket_drop_readable>;

  Listener(Network& network, Socket socket, Clients clients)
      : ListenerHandle(network), socket_(std::move(socket)), clients_(std::move(clients)) {}

  Result<Owned<StreamHandle>> accept() override {
    for (;;) {
      POLDER_TRY(Socket::check_limit());
      POLDER_TRY_ASSIGN(Socket client, next_client());
      const Result<Address> remote = client.remote_address();
      // One that has left already may still have bytes to read.
      if (remote || remote.error() == Errc::not_connected)
        return make_handle<Connection>(network(), std::move(client), remote.value_or(Address()));
      if (remote.error() != Errc::connection_aborted && remote.error() != Errc::connection_reset)
        return fail(wasi::name_the_limit(remote.error()));
    }
  }

  Result<Address> local_address() override { return socket_->local_address(); }

  void release() override {
    clients_.reset();
    socket_.reset();
  }

 private:
  Result<Socket> next_client() {
    while (clients_) {
      sockets_own_tcp_socket_t client{};
      POLDER_TRY_ASSIGN(const wasi::Code code,
                        wasi::await(desc(), Lane::read, clients_.get(),
                                    sockets_stream_own_tcp_socket_read(clients_.get(), &client, 1),
                                    sockets_stream_own_tcp_socket_cancel_read));
      if (wasi::is_dropped(code)) clients_.reset();
      if (wasi::count_of(code) != 0) return Socket(client);
    }
    return fail(Errc::not_connected, "the host has stopped listening");
  }

  std::optional<Socket> socket_;
  Clients clients_;
};

}  // namespace

Result<Owned<ListenerHandle>> Wasip3Network::listen(const Address& address, const ListenOptions& options) {
  POLDER_TRY_ASSIGN(Socket socket, Socket::open(address));
  const std::uint64_t backlog = std::max(options.backlog, 1U);
  static_cast<void>(wasi::call(sockets_method_tcp_socket_set_listen_backlog_size, socket.get(), backlog));  // A hint.
  POLDER_TRY(socket.bind(address));
  POLDER_TRY_ASSIGN(const wasi::Id stream, wasi::call(sockets_method_tcp_socket_listen, socket.get()));
  Listener::Clients clients(stream);
  return make_handle<Listener>(*this, std::move(socket), std::move(clients));
}

Result<Owned<StreamHandle>> Wasip3Network::dial(const Address& address, const DialOptions& options) {
  POLDER_TRY_ASSIGN(Socket socket, Socket::open(address));
  if (options.local_address) POLDER_TRY(socket.bind(*options.local_address));
  PollDesc desc;
  sockets_method_tcp_socket_connect_args_t arguments{socket.get(), wasi::from_address(address)};
  sockets_result_void_error_code_t outcome{};
  POLDER_TRY(wasi::await_call(desc, Lane::write, sockets_method_tcp_socket_connect(&arguments, &outcome)));
  POLDER_TRY(wasi::to_result(outcome));
  return make_handle<Connection>(*this, std::move(socket), address);
}

}  // namespace polder::detail
