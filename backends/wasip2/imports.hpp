// The functions of `world.wit`, as the component model's canonical ABI lowers them. Resources are
// numbers, arguments are flattened to words, and a result goes through a last pointer argument. The
// structs here are laid out as the ABI lays out those types.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>

namespace polder::wasi {

using Id = std::uint32_t;
using Word = std::uint32_t;

template <class Value, class Failure>
struct Outcome {
  bool failed;
  union {
    Value value;
    Failure failure;
  };
};

template <class Item>
struct Items {
  Item* data;
  std::size_t size;
};

template <class Value>
struct Maybe {
  bool present;
  Value value;
};

/// `error-code`, as its index.
using Code = std::uint8_t;

template <class Value = std::uint8_t>
using SocketOutcome = Outcome<Value, Code>;

struct StreamError {
  bool closed;
  Id error;  // Unless `closed`.
};

template <class Value = std::uint8_t>
using StreamOutcome = Outcome<Value, StreamError>;

struct IpAddress {
  bool is_ipv6;
  union {
    std::array<std::uint8_t, 4> ipv4;
    std::array<std::uint16_t, 8> ipv6;
  };
};

struct SocketAddress {
  struct Ipv4 {
    std::uint16_t port;
    std::array<std::uint8_t, 4> ip;
  };
  struct Ipv6 {
    std::uint16_t port;
    std::uint32_t flow;
    std::array<std::uint16_t, 8> ip;
    std::uint32_t scope;
  };

  bool is_ipv6;
  union {
    Ipv4 ipv4;
    Ipv6 ipv6;
  };
};

struct IncomingDatagram {
  Items<std::byte> bytes;
  SocketAddress sender;
};

struct OutgoingDatagram {
  Items<const std::byte> bytes;
  Maybe<SocketAddress> receiver;
};

/// Binding and connecting: the socket, the network, and a `SocketAddress` as twelve words.
using AddressCall = void(Id, Id, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word,
                         SocketOutcome<>*);

#define POLDER_WASI(interface, name) __attribute__((import_module("wasi:" interface "@0.2.0"), import_name(name)))
#define POLDER_STREAMS(name) POLDER_WASI("io/streams", name)
#define POLDER_LOOKUP(name) POLDER_WASI("sockets/ip-name-lookup", name)
#define POLDER_TCP(name) POLDER_WASI("sockets/tcp", "[method]tcp-socket." name)
#define POLDER_UDP(name) POLDER_WASI("sockets/udp", name)

POLDER_WASI("cli/stdin", "get-stdin") Id get_stdin();
POLDER_WASI("clocks/monotonic-clock", "now") std::uint64_t now();
POLDER_WASI("clocks/monotonic-clock", "subscribe-duration") Id subscribe_duration(std::uint64_t);
POLDER_WASI("io/error", "[method]error.to-debug-string") void error_text(Id, Items<char>*);
POLDER_WASI("io/error", "[resource-drop]error") void drop_error(Id);
POLDER_WASI("io/poll", "poll") void poll(const Id*, std::size_t, Items<std::uint32_t>*);
POLDER_WASI("io/poll", "[resource-drop]pollable") void drop_pollable(Id);

POLDER_STREAMS("[method]input-stream.read") void read(Id, std::uint64_t, StreamOutcome<Items<std::byte>>*);
POLDER_STREAMS("[method]input-stream.subscribe") Id subscribe_input(Id);
POLDER_STREAMS("[resource-drop]input-stream") void drop_input(Id);
POLDER_STREAMS("[method]output-stream.check-write") void check_write(Id, StreamOutcome<std::uint64_t>*);
POLDER_STREAMS("[method]output-stream.write") void write(Id, const std::byte*, std::size_t, StreamOutcome<>*);
POLDER_STREAMS("[method]output-stream.flush") void flush(Id, StreamOutcome<>*);
POLDER_STREAMS("[method]output-stream.subscribe") Id subscribe_output(Id);
POLDER_STREAMS("[resource-drop]output-stream") void drop_output(Id);

POLDER_WASI("sockets/instance-network", "instance-network") Id instance_network();

POLDER_LOOKUP("resolve-addresses") void start_lookup(Id, const char*, std::size_t, SocketOutcome<Id>*);
POLDER_LOOKUP("[method]resolve-address-stream.resolve-next-address")
void next_address(Id, SocketOutcome<Maybe<IpAddress>>*);
POLDER_LOOKUP("[method]resolve-address-stream.subscribe") Id subscribe_lookup(Id);
POLDER_LOOKUP("[resource-drop]resolve-address-stream") void drop_lookup(Id);

POLDER_WASI("sockets/tcp-create-socket", "create-tcp-socket") void create_tcp(Word is_ipv6, SocketOutcome<Id>*);
POLDER_TCP("start-bind") AddressCall tcp_start_bind;
POLDER_TCP("finish-bind") void tcp_finish_bind(Id, SocketOutcome<>*);
POLDER_TCP("start-connect") AddressCall tcp_start_connect;
POLDER_TCP("finish-connect") void tcp_finish_connect(Id, SocketOutcome<std::array<Id, 2>>*);
POLDER_TCP("start-listen") void tcp_start_listen(Id, SocketOutcome<>*);
POLDER_TCP("finish-listen") void tcp_finish_listen(Id, SocketOutcome<>*);
POLDER_TCP("accept") void tcp_accept(Id, SocketOutcome<std::array<Id, 3>>*);
POLDER_TCP("local-address") void tcp_local_address(Id, SocketOutcome<SocketAddress>*);
POLDER_TCP("remote-address") void tcp_remote_address(Id, SocketOutcome<SocketAddress>*);
POLDER_TCP("set-listen-backlog-size") void tcp_set_backlog(Id, std::uint64_t, SocketOutcome<>*);
POLDER_TCP("set-keep-alive-enabled") void tcp_set_keep_alive(Id, Word, SocketOutcome<>*);
POLDER_TCP("set-keep-alive-idle-time") void tcp_set_keep_alive_idle(Id, std::uint64_t, SocketOutcome<>*);
POLDER_TCP("set-receive-buffer-size") void tcp_set_receive_buffer(Id, std::uint64_t, SocketOutcome<>*);
POLDER_TCP("send-buffer-size") void tcp_send_buffer(Id, SocketOutcome<std::uint64_t>*);
POLDER_TCP("set-send-buffer-size") void tcp_set_send_buffer(Id, std::uint64_t, SocketOutcome<>*);
POLDER_TCP("subscribe") Id subscribe_tcp(Id);
POLDER_TCP("shutdown") void tcp_shutdown(Id, Word how, SocketOutcome<>*);
POLDER_WASI("sockets/tcp", "[resource-drop]tcp-socket") void drop_tcp(Id);

POLDER_WASI("sockets/udp-create-socket", "create-udp-socket") void create_udp(Word is_ipv6, SocketOutcome<Id>*);
POLDER_UDP("[method]udp-socket.start-bind") AddressCall udp_start_bind;
POLDER_UDP("[method]udp-socket.finish-bind") void udp_finish_bind(Id, SocketOutcome<>*);
// The word after the socket says whether an address follows.
POLDER_UDP("[method]udp-socket.stream")
void udp_stream(Id, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word,
                SocketOutcome<std::array<Id, 2>>*);
POLDER_UDP("[method]udp-socket.local-address") void udp_local_address(Id, SocketOutcome<SocketAddress>*);
POLDER_UDP("[method]udp-socket.subscribe") Id subscribe_udp(Id);
POLDER_UDP("[resource-drop]udp-socket") void drop_udp(Id);
POLDER_UDP("[method]incoming-datagram-stream.receive")
void udp_receive(Id, std::uint64_t, SocketOutcome<Items<IncomingDatagram>>*);
POLDER_UDP("[method]incoming-datagram-stream.subscribe") Id subscribe_incoming(Id);
POLDER_UDP("[resource-drop]incoming-datagram-stream") void drop_incoming(Id);
POLDER_UDP("[method]outgoing-datagram-stream.check-send") void udp_check_send(Id, SocketOutcome<std::uint64_t>*);
POLDER_UDP("[method]outgoing-datagram-stream.send")
void udp_send(Id, const OutgoingDatagram*, std::size_t, SocketOutcome<std::uint64_t>*);
POLDER_UDP("[method]outgoing-datagram-stream.subscribe") Id subscribe_outgoing(Id);
POLDER_UDP("[resource-drop]outgoing-datagram-stream") void drop_outgoing(Id);

/// Owns a resource. The host traps if one is dropped before its children, so declare parents first.
template <void (*drop)(Id)>
class Owned {
 public:
  explicit Owned(Id id) : id_(id) {}
  Owned(Owned&& other) noexcept : id_(other.id_), owns_(std::exchange(other.owns_, false)) {}
  Owned& operator=(Owned&&) = delete;
  ~Owned() {
    if (owns_) drop(id_);
  }

  [[nodiscard]] Id id() const { return id_; }

 private:
  Id id_;
  bool owns_ = true;
};

using Pollable = Owned<drop_pollable>;

}  // namespace polder::wasi
