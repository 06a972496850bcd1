#pragma once

#include "backends/iocp/iocp_network.hpp"
#include "backends/sockets/socket_address.hpp"

namespace polder::detail {

/// Owns a `SOCKET`.
class Socket {
 public:
  /// An overlapped one that child processes do not inherit. An IPv6 one serves IPv4 too.
  static Result<Socket> open(Family family, int type);
  static Result<Socket> duplicate(SOCKET original);

  Socket(Socket&& other) noexcept : socket_(std::exchange(other.socket_, INVALID_SOCKET)) {}
  ~Socket() { close(); }

  [[nodiscard]] SOCKET get() const { return socket_; }
  [[nodiscard]] HANDLE handle() const { return reinterpret_cast<HANDLE>(socket_); }  // NOLINT(*-no-int-to-ptr)

  /// The kernel's handle, below any layered providers.
  [[nodiscard]] Result<HANDLE> base_handle() const;

  void close() {
    if (socket_ != INVALID_SOCKET) closesocket(std::exchange(socket_, INVALID_SOCKET));
  }

  [[nodiscard]] Result<Address> local_address() const;
  [[nodiscard]] Result<> set_option(SocketOption option, int value) const;
  [[nodiscard]] Result<> bind(const Address& address) const;

  template <class Value>
  [[nodiscard]] Result<> set(int level, int name, Value value) const {
    return winsock_call(setsockopt(socket_, level, name, reinterpret_cast<const char*>(&value), sizeof value));
  }

  /// A `WSAIoctl` that does not wait.
  template <class Input>
  [[nodiscard]] Result<> control(DWORD code, Input input, void* output = nullptr, DWORD output_size = 0) const {
    DWORD size = 0;
    return winsock_call(WSAIoctl(socket_, code, &input, sizeof input, output, output_size, &size, nullptr, nullptr));
  }

  /// One of Microsoft's extensions, such as `AcceptEx`, as this socket's provider has it.
  template <class Function>
  [[nodiscard]] Result<Function> extension(GUID name) const {
    Function function = nullptr;
    POLDER_TRY(control(SIO_GET_EXTENSION_FUNCTION_POINTER, name, static_cast<void*>(&function), sizeof function));
    return function;
  }

 private:
  explicit Socket(SOCKET socket) : socket_(socket) {}

  SOCKET socket_;
};

/// Bytes as Winsock takes them, cut to `most`.
inline WSABUF to_buffer(Bytes bytes, std::size_t most = std::size_t{1} << 30U) {
  return {static_cast<ULONG>(std::min(bytes.size(), most)),
          reinterpret_cast<char*>(const_cast<std::byte*>(bytes.data()))};
}

/// A handle's socket, and its overlapped calls.
class OverlappedSocket {
 public:
  OverlappedSocket(Handle& owner, Socket socket) : owner_(owner), socket_(std::move(socket)) {}
  virtual ~OverlappedSocket() = default;

  /// Joins the completion port. With `skip_packets`, a call that succeeds at once does not park.
  Result<> attach(bool skip_packets);

  [[nodiscard]] IocpNetwork& iocp_network() const { return static_cast<IocpNetwork&>(owner_.network()); }
  [[nodiscard]] Socket& socket() { return socket_; }
  [[nodiscard]] bool skips_packets() const { return skips_packets_; }

  /// On a connection, the kernel's timeout means that it is dead, while `timed_out` promises that it is usable.
  [[nodiscard]] Error call_error(DWORD number) const;

  /// Makes one overlapped call and gives its count. `start(overlapped, count)` says if it succeeded at once.
  /// In the read lane, `would_block` means that something else cancelled the call before it moved anything.
  template <class Start>
  Result<std::size_t> perform(Lane lane, Start start) {
    Operation operation(owner_.desc(), lane);
    DWORD count = 0;
    if (start(&operation, &count)) {
      if (skips_packets_) return count;
    } else if (const auto number = static_cast<DWORD>(WSAGetLastError()); !is_packet_coming(operation, number)) {
      return fail(call_error(number));
    }
    return finish(operation);
  }

  /// `perform` for a receive. Winsock may cancel one when the thread that started it ends, so it starts again.
  template <class Start>
  Result<std::size_t> receive(Start start) {
    for (;;) {
      if (auto count = perform(Lane::read, start); count || count.error() != Errc::would_block) return count;
      if (const Status status = owner_.desc().may_go_on(Lane::read); !status) return fail(status.error());
    }
  }

 private:
  /// Having a `peer` does not say this: a listener or a UDP socket keeps its own address there.
  [[nodiscard]] virtual bool is_connected() const { return false; }

  static bool is_packet_coming(const Operation& operation, DWORD error);
  Result<std::size_t> finish(Operation& operation);

  Handle& owner_;
  Socket socket_;
  bool skips_packets_ = false;
};

template <class Kind>
class SocketHandle : public Kind, public OverlappedSocket {
 public:
  SocketHandle(IocpNetwork& network, Socket socket)
      : Kind(network), OverlappedSocket(static_cast<Kind&>(*this), std::move(socket)) {}

  Result<Address> local_address() final { return socket().local_address(); }
  Result<std::intptr_t> native_handle() final { return static_cast<std::intptr_t>(socket().get()); }
  void release() final { socket().close(); }
};

/// Makes a `SocketHandle` on the port.
template <class Kind>
Result<Owned<Kind>> open_socket_handle(IocpNetwork& network, Socket socket, bool skip_packets) {
  auto handle = make_handle<Kind>(network, std::move(socket));
  POLDER_TRY(handle->attach(skip_packets));
  return handle;
}

}  // namespace polder::detail
