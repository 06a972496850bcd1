#include "backends/sockets/socket_setup.hpp"
#include "tests/support/support.hpp"

namespace polder::testing {
namespace {

using detail::NativeSocket;
using detail::SocketAddress;

// A blocking one, as another library would make it.
NativeSocket bound_socket(int type) {
  const NativeSocket made = socket(AF_INET, type, 0);
  const SocketAddress local(must(Address::parse("127.0.0.1:0")));
  EXPECT_EQ(bind(made, local.get(), local.size), 0);
  return made;
}

std::intptr_t connected_socket(int type, const Address& peer) {
  const NativeSocket made = bound_socket(type);
  const SocketAddress remote(peer);
  EXPECT_EQ(connect(made, remote.get(), remote.size), 0);
  return static_cast<std::intptr_t>(made);
}

FIBER_TEST_WITH(one_thread, Adoption, AListenerAndAConnectionParkOnlyTheFiber) {
  const NativeSocket raw = bound_socket(SOCK_STREAM);
  ASSERT_EQ(::listen(raw, 8), 0);
  TcpListener listener = must(adopt_tcp_listener(static_cast<std::intptr_t>(raw)));
  auto server = spawn_parked([&]() -> Result<> { return echo(must(listener.accept())); }, "server");
  TcpStream client = must(adopt_tcp_stream(connected_socket(SOCK_STREAM, listener.address())));
  EXPECT_EQ(must(client.peer_address()), listener.address());
  auto reader = spawn_parked([&] { return read_to_end(client); });
  must(client.write_all("adopted"));
  must(client.close_write());
  EXPECT_EQ(must(reader.join()), "adopted");

  const Address address = listener.address();
  listener.close();
  EXPECT_TRUE(fails_with(dial(address), Errc::connection_refused));  // No copy of it is left.
}

FIBER_TEST_WITH(one_thread, Adoption, AUdpSocketKeepsItsPeer) {
  UdpSocket server = must(adopt_udp_socket(static_cast<std::intptr_t>(bound_socket(SOCK_DGRAM))));
  UdpSocket client = must(adopt_udp_socket(connected_socket(SOCK_DGRAM, server.address())));
  std::array<std::byte, 8> buffer{};
  auto receipt = spawn_parked([&] { return server.receive_from(buffer); });
  must(client.send(as_bytes("x")));
  EXPECT_EQ(must(receipt.join()).sender, client.address());
}

}  // namespace
}  // namespace polder::testing
