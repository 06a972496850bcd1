// A TCP socket. Pumps read ahead for as long as it is connected. They write only once the sender waits, so no send of
// an answer waits for the peer to acknowledge the one before.
#include <netinet/tcp.h>

#include <algorithm>
#include <bit>
#include <polder/allocating.hpp>
#include <polder/group.hpp>

#include "posix/libc.hpp"
#include "posix/wasm/descriptors/acceptor.hpp"
#include "posix/wasm/descriptors/pumps.hpp"
#include "posix/wasm/descriptors/stream_end.hpp"
#include "posix/wasm/threads/process.hpp"

namespace polder::detail::posix {

namespace {

using namespace std::chrono_literals;

// A read asks for twice what the last one brought, within these. The smallest fits on the stack.
constexpr std::size_t smallest_read = 2048;
constexpr std::size_t largest_read = std::size_t{64} * 1024;

// How long a closed socket goes on offering its bytes to a peer that takes none.
constexpr std::chrono::seconds longest_stall(30);
// The same where `SO_LINGER` asks for a reset. A kernel would have sent what the peer had room for.
constexpr std::chrono::milliseconds stall_before_reset(10);

constinit std::size_t sockets_sending = 0;
constinit WaitQueue all_sent;

class TcpSocket final : public StreamEnd {
 public:
  TcpSocket(int given_family, Pumps& pumps) : StreamEnd(given_family, SOCK_STREAM), pumps_(pumps) {}

  int bind(const Address& address) override {
    if (wanted_address_ || state_ != State::fresh) return -EINVAL;
    // A client may bind to no address in particular, without leave to listen.
    if (const int failure = take_address(address); failure != 0 && address != any_address()) return failure;
    wanted_address_ = address;
    return 0;
  }

  int listen() override {
    if (state_ != State::fresh) return is_listening() ? 0 : -EINVAL;
    if (const int failure = acceptor_ ? 0 : take_address(any_address())) return failure;
    if (const int failure = acceptor_->add(*this)) return failure;
    state_ = State::listening;
    return 0;
  }

  int accept(std::shared_ptr<Socket>& accepted) override {
    if (!is_listening()) return -EINVAL;
    if (!acceptor_->is_ready()) return -EAGAIN;
    const auto client = std::make_shared<TcpSocket>(family, pumps_);
    client->options = options;
    client->linger_seconds = linger_seconds;
    client->receive_limit = receive_limit;
    client->send_limit = send_limit;
    if (const int failure = acceptor_->take(client->stream_)) return failure;
    client->become_connected(client->stream_.peer_address().value_or(any_address()));
    accepted = client;
    return 0;
  }

  int connect(const Address& address) override {
    if (state_ != State::fresh) return is_connecting() ? -EALREADY : -EISCONN;
    if (error != 0) return take_error();
    DialOptions dial_options;
    if (wanted_address_ != any_address()) dial_options.local_address = wanted_address_;
    state_ = State::connecting;
    acceptor_.reset();
    const auto connect = [this, address, dial_options] { dial_to(address, dial_options); };
    if (!spawn_in_process(dialler_, connect, {"connect", helper_stack_size})) {
      state_ = State::fresh;
      return -ENOBUFS;
    }
    return -EINPROGRESS;
  }

  long read(Message& into) override { return state_ == State::connected ? StreamEnd::read(into) : refuse(-ENOTCONN); }
  long write(Message& from) override { return state_ == State::connected ? StreamEnd::write(from) : refuse(-EPIPE); }

  int events(int wanted) override {
    if (state_ == State::connected) return StreamEnd::events(wanted);
    if (is_listening()) return acceptor_->is_ready() ? POLLIN : 0;
    return is_connecting() ? 0 : POLLOUT | POLLHUP | (error != 0 ? POLLIN | POLLERR : 0);
  }

  int shut_down(bool reading, bool writing) override {
    if (state_ == State::connected) return StreamEnd::shut_down(reading, writing);
    if (!is_listening()) return -ENOTCONN;
    if (reading) stop_listening();  // It is how programs end another thread's `accept`.
    return 0;
  }

  // They only tune the connection, so one that the host lacks is no failure.
  void apply_options() override {
    if (state_ != State::connected) return;
    const auto size = [](int value) { return static_cast<std::size_t>(std::max(value, 1)); };
    if (const auto value = option(IPPROTO_TCP, TCP_NODELAY)) std::ignore = stream_.set_no_delay(*value != 0);
    if (const auto value = option(IPPROTO_TCP, TCP_KEEPIDLE))
      std::ignore = stream_.set_keep_alive(std::chrono::seconds(*value));
    if (const auto value = option(SOL_SOCKET, SO_RCVBUF)) std::ignore = stream_.set_receive_buffer_size(size(*value));
    if (const auto value = option(SOL_SOCKET, SO_SNDBUF)) std::ignore = stream_.set_send_buffer_size(size(*value));
  }

  [[nodiscard]] Address local_address() const override {
    if (state_ == State::connected) return stream_.local_address().value_or(any_address());
    return acceptor_ ? acceptor_->address() : wanted_address_.value_or(any_address());
  }

  [[nodiscard]] bool is_listening() const override { return state_ == State::listening; }
  [[nodiscard]] bool is_connecting() const override { return state_ == State::connecting; }

 private:
  enum class State : std::uint8_t { fresh, listening, connecting, connected };

  int refuse(int failure) {
    if (is_connecting()) return -EAGAIN;
    return error != 0 ? take_error() : failure;
  }

  int take_address(const Address& address) {
    Result<std::shared_ptr<Acceptor>> opened = Acceptor::open(address, *this);
    if (!opened) return -errno_for(opened.error());
    acceptor_ = *std::move(opened);
    return 0;
  }

  void stop_listening() {
    if (acceptor_) acceptor_->remove(*this);
    if (is_listening()) state_ = State::fresh;
    notify(POLLHUP);
    acceptor_.reset();
  }

  void become_connected(const Address& address) {
    state_ = State::connected;
    peer = address;
    apply_options();
    read_ahead();
  }

  void dial_to(const Address& address, const DialOptions& dial_options) {
    Result<TcpStream> dialled = dial(address, dial_options);
    if (is_closed()) return;
    if (dialled) {
      stream_ = *std::move(dialled);
      become_connected(address);
    } else {
      error = errno_for(dialled.error());
      state_ = State::fresh;
    }
    notify(events(0));
  }

  void read_ahead() {
    if (!std::exchange(is_receiving_, true)) pumps_.post_read(read_job_, shared_from_this());
  }

  void on_room() override {
    if (input_.size() < capacity) read_ahead();
  }

  // While the last bytes leave, a closed socket goes on reading. Or the peer might never come to read them.
  void receive_input(bool may_wait) {
    // Programs count on one `recv` for a message that came at once, so it reads on if its first read was too small.
    std::size_t total = 0;
    bool was_cut = false;
    do {
      Result<std::size_t> count = fail(Errc::out_of_memory);
      if (may_wait) count = allocating([this] { return read_once(); });
      if (count.value_or(0) == 0) {
        if (!is_closed()) end_input(count ? 0 : errno_for(count.error()));
        return;
      }
      was_cut |= *count == read_size_;
      total += *count;
      read_size_ = std::clamp(std::bit_ceil(2 * total), smallest_read, largest_read);
    } while (was_cut && total < largest_read && stream_.wait_readable(0s).value_or(false));
    is_receiving_ = false;
    notify(POLLIN);
    on_room();
  }

  Result<std::size_t> read_once() {
    std::array<std::byte, smallest_read> small;
    std::unique_ptr<std::byte[]> large;  // NOLINT(*-avoid-c-arrays)
    if (read_size_ > small.size())
      large = std::make_unique_for_overwrite<std::byte[]>(read_size_);  // NOLINT(*-avoid-c-arrays)
    const std::span chunk(large ? large.get() : small.data(), read_size_);
    POLDER_TRY_ASSIGN(const std::size_t count, stream_.read(chunk));
    if (!is_closed()) input_.append(chunk.first(count));
    return count;
  }

  [[nodiscard]] std::size_t room() const override { return capacity - output_.size() - in_flight_; }

  void put(Pieces& from, std::size_t count) override {
    from.move_to(output_, count);
    if (std::exchange(is_sending_, true)) return;
    ++sockets_sending;
    pumps_.post_write(write_job_, shared_from_this());
  }

  void send_output(bool may_wait) {
    while (!output_.empty()) {
      const ByteBuffer batch = std::exchange(output_, {});
      in_flight_ = batch.size();
      has_lost_output_ = !may_wait || !write_while_it_moves(batch.bytes());
      const bool was_full = !has_room();
      in_flight_ = 0;
      // The reader meets the same failure, but only after what the peer sent before it left.
      if (has_lost_output_) output_ = {}, output_has_ended_ = true;
      if (was_full || has_lost_output_) notify(events(0));
    }
    is_sending_ = false;
    if (is_closed()) {
      disconnect();
    } else if (has_lost_output_ && !may_wait) {
      end_input(ENOBUFS);
    } else {
      on_shut_down();
    }
    if (--sockets_sending == 0) all_sent.wake_all();
  }

  bool write_while_it_moves(Bytes bytes) {
    for (;;) {
      if (is_closed()) limit_stall();
      const Result<> written = stream_.write_all(bytes);
      if (written || written.error() != Errc::timed_out || written.error().transferred() == 0)
        return written.has_value();
      bytes = bytes.subspan(static_cast<std::size_t>(written.error().transferred()));
    }
  }

  void limit_stall() { stream_.set_write_deadline(linger_seconds == 0 ? stall_before_reset : longest_stall); }

  void on_shut_down() override {
    if (output_has_ended_ && !is_sending_ && !has_lost_output_) std::ignore = stream_.close_write();
  }

  int release() override {
    stop_listening();
    input_ = {};
    if (is_sending_ && !has_lost_output_) {
      limit_stall();
      read_ahead();
    } else {
      disconnect();
    }
    return 0;
  }

  // With a reset if bytes were lost, so that the stream does not look whole.
  void disconnect() {
    dialler_.cancel();
    if (has_lost_output_ || linger_seconds == 0) stream_.abort();
    stream_.close();
  }

  Pumps& pumps_;
  Pumps::Job read_job_{
      .run = [](Description& self, bool may_wait) { static_cast<TcpSocket&>(self).receive_input(may_wait); }};
  Pumps::Job write_job_{
      .run = [](Description& self, bool may_wait) { static_cast<TcpSocket&>(self).send_output(may_wait); }};
  std::size_t read_size_ = smallest_read;
  State state_ = State::fresh;
  bool is_receiving_ = false;  // It stays so once the input has ended.
  bool is_sending_ = false;
  bool has_lost_output_ = false;
  std::optional<Address> wanted_address_;
  std::shared_ptr<Acceptor> acceptor_;
  TcpStream stream_;
  ByteBuffer output_;
  std::size_t in_flight_ = 0;
  Group dialler_;
};

}  // namespace

std::shared_ptr<Socket> make_tcp_socket(int family) {
  Pumps* const pumps = Pumps::find();
  return pumps ? std::make_shared<TcpSocket>(family, *pumps) : nullptr;
}

void wait_until_all_is_sent() {
  while (sockets_sending != 0) all_sent.wait(regardless(WaitKind::write));
}

}  // namespace polder::detail::posix
