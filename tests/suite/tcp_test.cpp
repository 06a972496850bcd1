#include <memory>
#include <vector>

#include "tests/support/support.hpp"

namespace polder::testing {
namespace {

FIBER_TEST(Tcp, KnowsItsAddressesOverBothFamilies) {
  if (!has(Capability::addresses, [] { return tcp_pair().second.peer_address(); })) {
    EXPECT_TRUE(fails_with(tcp_pair().second.local_address(), Errc::not_supported));
    return;
  }
  for (const std::string host : {"127.0.0.1", "[::1]"}) {
    if (host == "[::1]" && !has_ipv6()) GTEST_SKIP() << "This machine has no ::1.";
    TcpListener listener = must(listen(host + ":0"));
    EXPECT_NE(listener.address().port(), 0);
    EXPECT_EQ(listener.address().with_port(0), must(Address::parse(host + ":0")));
    TcpStream client = connect_to(listener);
    TcpStream server = must(listener.accept());
    EXPECT_EQ(must(client.peer_address()), listener.address());
    EXPECT_EQ(must(server.local_address()), listener.address());
    EXPECT_EQ(must(server.peer_address()), must(client.local_address()));
    must(client.write_all("x"));
    EXPECT_EQ(read_text(server, 1), "x");
  }
}

FIBER_TEST(Tcp, SetsOptionsWhereTheHostHasThem) {
  auto pair = tcp_pair();
  const auto check = [](Capability capability, const auto& set) {
    if (has(capability, set)) must(set());
  };
  check(Capability::no_delay, [&] { return pair.first.set_no_delay(false); });
  check(Capability::keep_alive, [&] { return pair.first.set_keep_alive(30s); });
  check(Capability::keep_alive, [&] { return pair.first.set_keep_alive(Duration::forever()); });
  check(Capability::buffer_sizes, [&] { return pair.first.set_receive_buffer_size(65536); });
  check(Capability::buffer_sizes, [&] { return pair.first.set_send_buffer_size(65536); });
  EXPECT_TRUE(fails_with(pair.first.set_keep_alive(10h), Errc::invalid_argument));
  pair.first.close();
  EXPECT_TRUE(fails_with(pair.first.set_no_delay(true), Errc::closed));
}

FIBER_TEST(Tcp, WithoutThreadsAWriteThatHasRoomPrecedesALaterHalfClose) {
  if (supports(Capability::threads)) GTEST_SKIP() << "Here the two calls race.";
  std::vector<std::pair<TcpStream, TcpStream>> pairs(64);
  for (auto& pair : pairs) pair = tcp_pair();
  std::vector<Task<>> servers;
  servers.reserve(pairs.size());
  for (auto& pair : pairs) {
    servers.push_back(spawn_parked([&server = pair.second]() -> Result<> {
      POLDER_TRY(read_some(server));
      auto closer = must(spawn([&] { return server.close_write(); }));
      POLDER_TRY(server.write_all("bye"));
      return closer.join();
    }));
  }
  for (auto& pair : pairs) must(pair.first.write_all("x"));  // So that one poll wakes them together.
  for (auto& server : servers) must(server.join());
  for (auto& pair : pairs) EXPECT_EQ(read_text(pair.first, 3), "bye");
}

FIBER_TEST(Tcp, MalformedAddressesAreNamed) {
  EXPECT_TRUE(fails_with(listen("localhost"), Errc::invalid_argument, "listen localhost: the port is missing"));
  EXPECT_TRUE(fails_with(dial("1.2.3:80"), Errc::invalid_argument, "dial 1.2.3:80: an IPv4 address"));
  EXPECT_TRUE(fails_with(resolve(":80"), Errc::invalid_argument, "the host is missing"));
}

FIBER_TEST(Tcp, PortInUseAndRefusalAreNamed) {
  if (!can_dial()) return;
  TcpListener listener = must(listen("127.0.0.1:0"));
  const std::string address = listener.address().to_string();
  EXPECT_TRUE(fails_with(listen(address), Errc::address_in_use, "listen " + address + ": "));
  listener.close();
  const Result<TcpStream> refused = dial(address);
  ASSERT_TRUE(fails_with(refused, Errc::connection_refused, "dial " + address + ": "));
  EXPECT_EQ(refused.error(), std::errc::connection_refused);
}

FIBER_TEST(Tcp, ListenersShareAPortOnlyWhenAsked) {
  const Result<TcpListener> first = listen("127.0.0.1:0", {.reuse_port = true});
  if (this_host() != Host::posix) {
    EXPECT_TRUE(fails_with(first, Errc::not_supported, "linux"));
    return;
  }
  EXPECT_TRUE(listen(first->address().to_string(), {.reuse_port = true}));
}

FIBER_TEST(Tcp, ClosingAListenerWakesAcceptAndFreesThePort) {
  const std::string address = must(listen("127.0.0.1:0")).address().to_string();
  const int rounds = this_host() == Host::windows ? 1000 : 10'000;  // Wine takes a minute over more.
  for (int round = 0; round < rounds; ++round) {
    TcpListener listener = must(listen(address));
    auto acceptor = must(spawn([&] { return listener.accept(); }, {.name = "acceptor"}));
    if (round % 2 == 0) wait_until_parked("acceptor");
    listener.close();
    const TcpListener successor = must(listen(address));
    ASSERT_TRUE(fails_with(acceptor.join(), Errc::closed));
  }
}

FIBER_TEST(Tcp, AcceptTimesOutAndLosesNoClient) {
  TcpListener listener = must(listen("127.0.0.1:0"));
  listener.set_deadline(2ms);
  EXPECT_TRUE(fails_with(listener.accept(), Errc::timed_out, "accept 127.0.0.1:"));
  listener.set_deadline(Deadline::never());
  TcpStream client = connect_to(listener);
  must(client.write_all("x"));
  TcpStream server = must(listener.accept());
  EXPECT_EQ(read_text(server, 1), "x");
}

FIBER_TEST(Tcp, ErrorsNameTheOperationAndThePeer) {
  auto pair = tcp_pair();
  pair.first.set_read_deadline(0s);
  const auto peer = pair.first.peer_address();
  EXPECT_EQ(read_some(pair.first).error().message(), "read" + (peer ? " " + peer->to_string() : "") + ": timed out");
}

FIBER_TEST(Tcp, AStreamMayBeDestroyedUnderAWaitingRead) {
  auto pair = tcp_pair();
  auto doomed = std::make_unique<TcpStream>(std::move(pair.first));
  auto reader = spawn_parked([stream = doomed.get()] { return read_some(*stream); });
  doomed.reset();
  EXPECT_TRUE(fails_with(reader.join(), Errc::closed));
  EXPECT_TRUE(fails_with(read_some(pair.first), Errc::closed));  // NOLINT(bugprone-use-after-move)
}

FIBER_TEST(Tcp, DeadlinesResetAtTheMomentOfExpiry) {
  auto pair = tcp_pair();
  auto reader = must(spawn([&] {
    for (;;) {
      const Result<std::string> text = read_some(pair.first, 1);
      if (text || text.error() != Errc::timed_out) return text;
      must(yield());
    }
  }));
  Group movers;
  for (int mover = 0; mover < 4; ++mover) {
    must(movers.spawn([&] {
      for (int round = 0; round < 250'000; ++round) {
        pair.first.set_read_deadline(round % 7 * 300ns);
        if (round % 64 == 0) must(yield());
      }
    }));
  }
  must(movers.join());
  pair.first.set_read_deadline(Deadline::never());
  must(pair.second.write_all("x"));
  EXPECT_EQ(must(reader.join()), "x");
}

FIBER_TEST(Tcp, HundredsOfConnectionsReadyAtOnceAreAllServed) {
  TcpListener listener = must(listen("127.0.0.1:0"));
  auto server = must(spawn([&] { return serve(listener, echo); }));
  std::vector<TcpStream> clients(300);
  for (TcpStream& client : clients) client = connect_to(listener);
  wait_until_parked("connection", 300);
  must(sleep(120ms));  // Long enough for WASI's backends to count them as quiet.
  for (unsigned round = 0; round < 3; ++round) {
    for (unsigned index = 0; index < clients.size(); ++index)
      must(clients[index].write_all(pattern(50, index + round)));
    for (unsigned index = 0; index < clients.size(); ++index)
      ASSERT_EQ(read_text(clients[index], 50), pattern(50, index + round));
  }
}

// On WASI the poller itself accepts, and may have to grow its lists while it goes through them.
FIBER_TEST(Tcp, ClientsMayArriveInThePollThatHasOthersBytes) {
  TcpListener listener = must(listen("127.0.0.1:0"));
  auto server = must(spawn([&] { return serve(listener, echo); }));
  std::vector<TcpStream> clients;
  while (clients.size() < 70) {
    for (TcpStream& client : clients) must(client.write_all("a"));
    TcpStream newest = connect_to(listener);
    for (TcpStream& client : clients) ASSERT_EQ(read_text(client, 1), "a");
    clients.push_back(std::move(newest));
  }
}

FIBER_TEST_WITH(one_thread, Tcp, BytesThatCameInTimeBeatADeadlineThatIsNoticedLate) {
  auto pair = tcp_pair();
  must(pair.first.write_all("a"));
  EXPECT_EQ(must(read_some(pair.second)), "a");
  if (this_host() != Host::posix) GTEST_SKIP() << "Here a write does not arrive while this thread is held.";
  for (auto length = 5ms;; length *= 2) {
    const Deadline deadline = length;
    pair.second.set_read_deadline(deadline);
    auto reader = must(spawn([&] { return read_some(pair.second); }));
    must(pair.first.write_all("b"));
    must(yield());
    const bool began_in_time = !deadline.has_passed();
    while (!deadline.has_passed()) {
    }
    const Result<std::string> text = reader.join();
    if (!began_in_time) continue;
    EXPECT_TRUE(text);
    return;
  }
}

FIBER_TEST(Tcp, AWildcardAddressReachesThisMachine) {
  if (!can_dial()) return;
  const TcpListener listener = must(listen("127.0.0.1:0"));
  const std::string port = std::to_string(listener.address().port());
  EXPECT_EQ(must(must(dial(Address().with_port(listener.address().port()))).peer_address()), listener.address());
  for (const char* host : {"0.0.0.0:", ":", "*:"}) {
    EXPECT_EQ(must(must(dial(host + port)).peer_address()), listener.address());
  }
  if (!has_ipv6()) return;
  const TcpListener ipv6 = must(listen("[::1]:0"));
  EXPECT_EQ(must(must(dial("[::]:" + std::to_string(ipv6.address().port()))).peer_address()), ipv6.address());
}

}  // namespace
}  // namespace polder::testing
