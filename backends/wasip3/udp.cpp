#include <algorithm>

#include "backends/wasip3/wasip3_network.hpp"

namespace polder::detail {

namespace {

class UdpHandle final : public DatagramHandle {
 public:
  using Socket = wasi::Owned<sockets_own_udp_socket_t, sockets_udp_socket_drop_own>;

  UdpHandle(Network& network, Socket socket) : DatagramHandle(network), socket_(std::move(socket)) {}

  [[nodiscard]] sockets_borrow_udp_socket_t get() const { return sockets_borrow_udp_socket(socket_.get()); }

  Result<Datagram> receive_from(std::span<std::byte> into) override {
    sockets_result_tuple2_list_u8_ip_socket_address_error_code_t outcome{};
    POLDER_TRY(wasi::await_call(desc(), Lane::read, sockets_method_udp_socket_receive(get(), &outcome)));
    POLDER_TRY_ASSIGN(auto received, wasi::to_result(outcome));
    const Bytes bytes = std::as_bytes(std::span(received.f0.ptr, received.f0.len));
    const Datagram datagram{std::min(into.size(), bytes.size()), wasi::to_address(received.f1),
                            into.size() < bytes.size()};
    std::copy_n(bytes.data(), datagram.size, into.data());
    host_list_u8_free(&received.f0);
    return datagram;
  }

  Result<> send_to(Bytes datagram, const Address* receiver) override {
    sockets_method_udp_socket_send_args_t arguments{get(), {wasi::to_host(as_text(datagram)).ptr, datagram.size()}};
    if (receiver) arguments.remote_address = {true, wasi::from_address(*receiver)};
    sockets_result_void_error_code_t outcome{};
    POLDER_TRY(wasi::await_call(desc(), Lane::write, sockets_method_udp_socket_send(&arguments, &outcome)));
    return wasi::to_result(outcome);
  }

  Result<Address> local_address() override {
    POLDER_TRY_ASSIGN(const auto address, wasi::call(sockets_method_udp_socket_get_local_address, get()));
    return wasi::to_address(address);
  }

  void release() override { socket_.reset(); }

 private:
  Socket socket_;
};

}  // namespace

Result<Owned<DatagramHandle>> Wasip3Network::open_udp(const UdpSetup& setup) {
  const auto made = wasi::call(sockets_static_udp_socket_create, wasi::family_of(setup.local));
  if (!made) return fail(wasi::name_the_limit(made.error()));
  auto udp = make_handle<UdpHandle>(*this, UdpHandle::Socket(*made));
  sockets_ip_socket_address_t address = wasi::from_address(setup.local);
  POLDER_TRY(wasi::call(sockets_method_udp_socket_bind, udp->get(), &address));
  if (setup.peer) {
    address = wasi::from_address(*setup.peer);
    POLDER_TRY(wasi::call(sockets_method_udp_socket_connect, udp->get(), &address));
  }
  return udp;
}

}  // namespace polder::detail
