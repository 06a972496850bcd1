// Sockets that keep their messages apart: UDP, and pairs within the process.
#include <deque>
#include <polder/allocating.hpp>
#include <polder/group.hpp>
#include <polder/udp.hpp>

#include "posix/libc.hpp"
#include "posix/wasm/descriptors/socket.hpp"
#include "posix/wasm/threads/process.hpp"

namespace polder::detail::posix {

namespace {

constexpr std::size_t largest_datagram = 65535;

class DatagramSocket : public Socket {
 public:
  using Socket::Socket;

  long read(Message& into) final {
    if (arrivals_.empty()) return error != 0 || input_has_ended_ ? take_error() : -EAGAIN;
    const std::size_t size = arrivals_.front().bytes.size();
    const std::size_t count = into.pieces.fill(arrivals_.front().bytes.bytes());
    into.address = arrivals_.front().sender;
    into.was_truncated = count < size;
    if (!(into.flags & MSG_PEEK)) {
      queued_ -= size + overhead;
      arrivals_.pop_front();
      on_room();
    }
    return static_cast<long>((into.flags & MSG_TRUNC) ? size : count);
  }

  int events(int /*wanted*/) override {
    return (arrivals_.empty() && !input_has_ended_ ? 0 : POLLIN) | (can_send() ? POLLOUT : 0) |
           (error != 0 ? POLLERR : 0) | (input_has_ended_ && output_has_ended_ ? POLLHUP : 0);
  }

  [[nodiscard]] std::size_t unread() const final { return arrivals_.empty() ? 0 : arrivals_.front().bytes.size(); }

  int shut_down(bool reading, bool writing) override {
    input_has_ended_ |= reading;
    output_has_ended_ |= writing;
    notify(events(0));
    return peer ? 0 : -ENOTCONN;
  }

 protected:
  [[nodiscard]] bool is_full() const { return queued_ >= std::size_t{256} * 1024; }

  void deliver(ByteBuffer bytes, const Address& sender) {
    arrivals_.push_back({std::move(bytes), sender});
    queued_ += arrivals_.back().bytes.size() + overhead;
    notify(POLLIN);
  }

  static ByteBuffer gather(Pieces& pieces) {
    ByteBuffer whole;
    pieces.move_to(whole, pieces.size());
    return whole;
  }

  bool input_has_ended_ = false;
  bool output_has_ended_ = false;

 private:
  struct Arrival {
    ByteBuffer bytes;
    Address sender;
  };
  static constexpr std::size_t overhead = sizeof(Arrival);

  [[nodiscard]] virtual bool can_send() const { return true; }
  virtual void on_room() = 0;

  std::deque<Arrival> arrivals_;
  std::size_t queued_ = 0;
};

class Udp final : public DatagramSocket {
 public:
  explicit Udp(int given_family) : DatagramSocket(given_family, SOCK_DGRAM) {}

  int bind(const Address& address) override { return host_ ? -EINVAL : open(bind_udp(address.to_string()), false); }

  // Only a socket that the host has connected hears of a refusal, and knows the address that it sends from.
  int connect(const Address& address) override {
    if (!host_ || host_->is_connected) {
      if (const int failure = open(dial_udp(address.to_string()), true)) return failure;
    }
    peer = address;
    return 0;
  }

  long write(Message& from) override {
    if (error != 0) return take_error();
    if (!from.address && !peer) return -EDESTADDRREQ;
    if (output_has_ended_) return -EPIPE;
    if (from.pieces.size() > largest_datagram) return -EMSGSIZE;
    if (const int failure = host_ ? 0 : bind(any_address())) return failure;
    const Address receiver = from.address ? *from.address : *peer;
    const std::shared_ptr<Host> host = host_;
    if (host->is_connected && receiver != peer) return -EISCONN;
    const ByteBuffer whole = gather(from.pieces);
    const Result<> sent =
        host->is_connected ? host->socket.send(whole.bytes()) : host->socket.send_to(whole.bytes(), receiver);
    return sent ? static_cast<long>(whole.size()) : -errno_for(sent.error());
  }

  int take_error() override {
    on_room();
    return Socket::take_error();
  }

  [[nodiscard]] Address local_address() const override { return host_ ? host_->socket.address() : any_address(); }

 private:
  struct Host {
    Host(UdpSocket opened, bool connected) : socket(std::move(opened)), is_connected(connected) {}

    UdpSocket socket;
    bool is_connected;
    Group reader;
  };

  int open(Result<UdpSocket> opened, bool is_connected) {
    if (!opened) return -errno_for(opened.error());
    auto host = std::make_shared<Host>(*std::move(opened), is_connected);
    const auto receive = [this, &socket = host->socket] {
      for (Result<> outcome; outcome || (outcome.error() != Errc::cancelled && outcome.error() != Errc::closed);) {
        outcome = allocating([&] { return receive_from(socket); });
      }
    };
    if (!spawn_in_process(host->reader, receive, {"socket", helper_stack_size})) return -ENOBUFS;
    release();
    host_ = std::move(host);
    return 0;
  }

  Result<> receive_from(UdpSocket& socket) {
    while (is_full() || error != 0) {
      if (room_.wait({WaitKind::semaphore}) == Waking::cancelled) return fail(Errc::cancelled);
    }
    const auto chunk = std::make_unique_for_overwrite<std::array<std::byte, largest_datagram>>();
    const Result<Datagram> datagram = socket.receive_from(*chunk);
    if (!datagram && (datagram.error() == Errc::cancelled || datagram.error() == Errc::closed))
      return fail(datagram.error());
    if (!datagram) {
      error = errno_for(datagram.error());
      notify(POLLERR);
    } else if (!peer || peer == datagram->sender) {
      ByteBuffer bytes;
      bytes.append(Bytes(*chunk).first(datagram->size));
      deliver(std::move(bytes), datagram->sender);
    }
    return {};
  }

  void on_room() override { room_.wake_one(); }

  int release() override {
    if (const std::shared_ptr<Host> host = std::exchange(host_, nullptr)) {
      host->socket.close();
      host->reader.cancel();
      static_cast<void>(host->reader.join());
    }
    return 0;
  }

  WaitQueue room_;
  std::shared_ptr<Host> host_;  // A send keeps it while it waits.
};

class LocalDatagrams final : public DatagramSocket {
 public:
  explicit LocalDatagrams(int given_type) : DatagramSocket(AF_UNIX, given_type) { peer.emplace(); }
  ~LocalDatagrams() override { release(); }

  long write(Message& from) override {
    if (output_has_ended_) return -EPIPE;
    if (!other) return -ECONNREFUSED;
    if (from.pieces.size() > largest_datagram) return -EMSGSIZE;
    if (!can_send()) return -EAGAIN;
    const auto size = static_cast<long>(from.pieces.size());
    other->deliver(gather(from.pieces), {});
    return size;
  }

  LocalDatagrams* other = nullptr;

 private:
  [[nodiscard]] bool can_send() const override { return !other || !other->is_full(); }

  void on_room() override {
    if (other) other->notify(POLLOUT);
  }

  int release() override {
    if (LocalDatagrams* const left = std::exchange(other, nullptr)) {
      left->other = nullptr;
      left->shut_down(type == SOCK_SEQPACKET, type == SOCK_SEQPACKET);
    }
    return 0;
  }
};

}  // namespace

std::shared_ptr<Socket> make_udp_socket(int family) { return std::make_shared<Udp>(family); }

std::pair<Shared, Shared> make_datagram_pair(int type) {
  auto first = std::make_shared<LocalDatagrams>(type);
  auto second = std::make_shared<LocalDatagrams>(type);
  first->other = second.get();
  second->other = first.get();
  return {std::move(first), std::move(second)};
}

}  // namespace polder::detail::posix
