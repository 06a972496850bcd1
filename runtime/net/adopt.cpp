#include <polder/adopt.hpp>

#include "runtime/io/turn.hpp"

namespace polder {

using namespace detail;

namespace {

template <class Kind>
Result<Owned<Kind>> adopt_as(Adopted kind, std::intptr_t descriptor) {
  POLDER_TRY_ASSIGN(auto handle, allocating([&] {
                      return with_network("adopt descriptor", std::to_string(descriptor),
                                          [&](Network& network) { return network.adopt(descriptor, kind); });
                    }));
  return Owned<Kind>(static_cast<Kind*>(handle.release()));
}

// Errors name the local address of a socket that has no peer.
Address note_local_address(Handle& handle) {
  const Address local = handle.local_address().value_or(Address());
  if (!handle.peer) handle.peer = local;
  return local;
}

}  // namespace

Result<TcpStream> adopt_tcp_stream(std::intptr_t descriptor) {
  POLDER_TRY_ASSIGN(auto handle, adopt_as<StreamHandle>(Adopted::tcp_stream, descriptor));
  return Access::make<TcpStream>(std::move(handle));
}

Result<TcpListener> adopt_tcp_listener(std::intptr_t descriptor) {
  POLDER_TRY_ASSIGN(auto handle, adopt_as<ListenerHandle>(Adopted::tcp_listener, descriptor));
  const Address local = note_local_address(*handle);
  return Access::make<TcpListener>(std::move(handle), local);
}

Result<UdpSocket> adopt_udp_socket(std::intptr_t descriptor) {
  POLDER_TRY_ASSIGN(auto handle, adopt_as<DatagramHandle>(Adopted::udp_socket, descriptor));
  const bool is_connected = handle->peer.has_value();
  const Address local = note_local_address(*handle);
  return Access::make<UdpSocket>(std::move(handle), local, is_connected);
}

Result<UnixListener> adopt_unix_listener(std::intptr_t descriptor) {
  POLDER_TRY_ASSIGN(auto handle, adopt_as<ListenerHandle>(Adopted::unix_listener, descriptor));
  return Access::make<UnixListener>(std::move(handle));
}

Result<HostStream> adopt_stream(std::intptr_t descriptor) {
  POLDER_TRY_ASSIGN(auto handle, adopt_as<StreamHandle>(Adopted::stream, descriptor));
  return Access::make<HostStream>(std::move(handle));
}

Result<std::vector<std::intptr_t>> take_activated_sockets() {
  return with_network("take the activated sockets", {},
                      [](Network& network) { return network.take_activated_sockets(); });
}

}  // namespace polder
