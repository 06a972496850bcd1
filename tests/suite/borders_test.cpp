// Dial options, and descriptors that cross between Polder and other code.
#include "tests/support/support.hpp"

namespace polder::testing {
namespace {

FIBER_TEST(DialOptions, ChooseTheLocalAddress) {
  if (!can_dial()) return;
  TcpListener listener = must(listen("127.0.0.1:0"));
  const auto from = [&](std::string_view local) {
    return dial(listener.address(), {.local_address = must(Address::parse(local))});
  };
  if (this_host() == Host::web) {
    EXPECT_TRUE(fails_with(from("127.0.0.1:0"), Errc::not_supported, "bridge"));
    return;
  }
  const Address free_address = must(listen("127.0.0.1:0")).address();
  const TcpStream client = must(from(free_address.to_string()));
  EXPECT_EQ(must(must(listener.accept()).peer_address()), free_address);
  EXPECT_TRUE(fails_with(from(listener.address().to_string()), Errc::address_in_use));
  EXPECT_TRUE(fails_with(from("[::1]:0"), Errc::address_not_available, "another family"));
}

FIBER_TEST(DialOptions, AHookSeesTheSocketFirstAndMayRefuse) {
  if (!can_dial()) return;
  TcpListener listener = must(listen("127.0.0.1:0"));
  const auto refuse = [&] {
    return dial(listener.address(),
                {.before_connect = [](std::intptr_t) { return fail(Errc::permission_denied, "by the hook"); }});
  };
  if (!has(Capability::foreign_descriptors, refuse)) return;
  EXPECT_TRUE(fails_with(refuse(), Errc::permission_denied, "by the hook"));
  EXPECT_FALSE(must(listener.wait_for_client(0s)));

  std::intptr_t seen = -1;
  const auto note = [&](std::intptr_t socket) {
    seen = socket;
    return Result<>();
  };
  TcpStream client = must(dial(listener.address(), {.before_connect = note}));
  EXPECT_EQ(must(client.native_handle()), seen);
  client.close();
  EXPECT_TRUE(fails_with(client.native_handle(), Errc::closed));
}

FIBER_TEST(Adoption, RefusesAnotherKindAndLeavesItOpen) {
  auto pair = tcp_pair();
  if (!has(Capability::foreign_descriptors, [&] { return pair.first.native_handle(); })) return;
  const std::intptr_t connection = must(pair.first.native_handle());
  EXPECT_TRUE(fails_with(adopt_tcp_listener(connection), Errc::invalid_argument, "no listening TCP socket"));
  EXPECT_TRUE(fails_with(adopt_udp_socket(connection), Errc::invalid_argument, "UDP"));
  EXPECT_TRUE(fails_with(adopt_tcp_stream(-1), Errc::invalid_argument, "not an open"));
  must(pair.first.write_all("x"));
  EXPECT_EQ(read_text(pair.second, 1), "x");
  EXPECT_TRUE(must(take_activated_sockets()).empty());
}

}  // namespace
}  // namespace polder::testing
