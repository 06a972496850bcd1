#include <array>
#include <vector>

#include "tests/support/support.hpp"

namespace polder::testing {
namespace {

bool has_udp() {
  return has(Capability::udp, [] { return bind_udp("127.0.0.1:0"); });
}

FIBER_TEST(Udp, KeepsBoundariesAndNamesTheSender) {
  if (!has_udp()) return;
  for (const std::string_view address : {"127.0.0.1:0", "[::1]:0"}) {
    if (address == "[::1]:0" && !has_ipv6()) GTEST_SKIP() << "This machine has no ::1.";
    UdpSocket sender = must(bind_udp(address));
    UdpSocket receiver = must(bind_udp(address));
    std::vector<std::byte> buffer(65535);
    for (const std::string& text : {std::string("one"), std::string(), pattern(30'000)}) {
      auto receipt = spawn_parked([&] { return receiver.receive_from(buffer); });
      must(sender.send_to(as_bytes(text), receiver.address()));
      const Datagram datagram = must(receipt.join());
      EXPECT_TRUE(as_text(std::span(buffer).first(datagram.size)) == text);
      EXPECT_EQ(datagram.sender, sender.address());
      EXPECT_FALSE(datagram.truncated);
    }
  }
}

std::string next_datagram(UdpSocket& socket) {
  std::array<std::byte, 64> buffer{};
  return std::string(as_text(std::span(buffer).first(must(socket.receive_from(buffer)).size)));
}

FIBER_TEST(Udp, BatchesKeepOrderAndStopAtAFailure) {
  if (!has_udp()) return;
  UdpSocket sender = must(bind_udp("127.0.0.1:0"));
  UdpSocket receiver = must(bind_udp("127.0.0.1:0"));
  const std::string text = pattern(70'000);
  std::vector<OutgoingDatagram> outgoing;
  while (outgoing.size() < 40) outgoing.push_back({as_bytes(text).first(outgoing.size()), receiver.address()});
  must(sender.send_batch(outgoing));

  std::array<std::array<std::byte, 38>, 50> buffers{};
  std::array<IncomingDatagram, 50> incoming;
  for (std::size_t index = 0; index < incoming.size(); ++index) incoming[index].buffer = buffers[index];
  for (std::size_t total = 0; total < 40;) total += must(receiver.receive_batch(std::span(incoming).subspan(total)));
  for (std::size_t index = 0; index < 40; ++index) {
    EXPECT_TRUE(as_text(incoming[index].bytes()) == text.substr(0, std::min<std::size_t>(index, 38))) << index;
    EXPECT_EQ(incoming[index].truncated, index == 39);
    EXPECT_EQ(incoming[index].sender, sender.address());
  }
  EXPECT_EQ(must(receiver.receive_batch({})), 0U);

  for (const auto& [bad, code] : {std::pair(OutgoingDatagram{as_bytes(text), receiver.address()}, Errc::too_large),
                                  std::pair(OutgoingDatagram{as_bytes("x")}, Errc::not_connected)}) {
    outgoing[35] = bad;
    const Result<> sent = sender.send_batch(outgoing);
    ASSERT_TRUE(fails_with(sent, code));
    EXPECT_EQ(sent.error().transferred(), 35U);
  }
}

FIBER_TEST(Udp, ADialledSocketHearsOnlyItsPeer) {
  if (!has_udp()) return;
  UdpSocket server = must(bind_udp("127.0.0.1:0"));
  UdpSocket stranger = must(bind_udp("127.0.0.1:0"));
  UdpSocket client = must(dial_udp("localhost:" + std::to_string(server.address().port())));
  must(client.send(as_bytes("question")));
  EXPECT_EQ(next_datagram(server), "question");
  must(stranger.send_to(as_bytes("noise"), client.address()));
  must(server.send_to(as_bytes("answer"), client.address()));
  EXPECT_EQ(next_datagram(client), "answer");
  EXPECT_TRUE(fails_with(client.send_to(as_bytes("x"), stranger.address()), Errc::invalid_argument, "one peer"));
  EXPECT_TRUE(fails_with(server.send(as_bytes("x")), Errc::not_connected, "send_to"));
  EXPECT_TRUE(fails_with(dial_udp("127.0.0.1:0"), Errc::invalid_argument, "port 0"));
}

std::string loopback_interface() {
  for (const char* name : {"lo0", "loopback_0", "loopback_1"}) {
    if (Address::parse("[fe80::1%" + std::string(name) + "]:1")) return name;
  }
  return "lo";
}

FIBER_TEST(Udp, EachMemberOfAGroupHearsIt) {
  if (std::getenv("POLDER_UNDER_QEMU")) GTEST_SKIP() << "qemu 7 does not pass on IP_MULTICAST_IF";
  const MulticastOptions on_loopback{.interface_name = loopback_interface(), .hops = 0};
  if (!has(Capability::multicast, [&] { return join_multicast("239.255.0.1:0", on_loopback); })) return;
  EXPECT_TRUE(fails_with(join_multicast("127.0.0.1:0"), Errc::invalid_argument, "224.0.0.0/4"));
  EXPECT_TRUE(
      fails_with(join_multicast("239.255.0.1:0", {.interface_name = "absent"}), Errc::invalid_argument, "absent"));
  UdpSocket first = must(join_multicast("239.255.0.1:0", on_loopback));
  const std::string port = std::to_string(first.address().port());
  UdpSocket second = must(join_multicast("239.255.0.1:" + port, on_loopback));
  must(first.send(as_bytes("to all")));
  EXPECT_EQ(next_datagram(first), "to all");
  EXPECT_EQ(next_datagram(second), "to all");
}

FIBER_TEST(Udp, ReportsWhatDoesNotFit) {
  if (!has_udp()) return;
  UdpSocket socket = must(bind_udp("127.0.0.1:0"));
  EXPECT_TRUE(fails_with(socket.send_to(as_bytes(pattern(70'000)), socket.address()), Errc::too_large));
  must(socket.send_to(as_bytes("too long"), socket.address()));
  std::array<std::byte, 3> small{};
  const Datagram datagram = must(socket.receive_from(small));
  EXPECT_EQ(as_text(std::span(small).first(datagram.size)), "too");
  EXPECT_TRUE(datagram.truncated);
}

FIBER_TEST(Udp, AnAbsentReceiverDoesNotBreakTheSocket) {
  if (!has_udp()) return;
  UdpSocket socket = must(bind_udp("127.0.0.1:0"));
  const Address absent = must(bind_udp("127.0.0.1:0")).address();
  must(socket.send_to(as_bytes("lost"), absent));
  std::array<std::byte, 8> buffer{};
  socket.set_read_deadline(10ms);
  EXPECT_TRUE(fails_with(socket.receive_from(buffer), Errc::timed_out));
  socket.set_read_deadline(Deadline::never());
  auto receipt = spawn_parked([&] { return socket.receive_from(buffer); });
  socket.close();
  EXPECT_TRUE(fails_with(receipt.join(), Errc::closed));
}

FIBER_TEST_WITH(one_thread, Udp, ASocketThatAlwaysHasDataLetsATickerRun) {
  if (!has_udp()) return;
  UdpSocket socket = must(bind_udp("127.0.0.1:0"));
  const auto loop = must(spawn([&] {
    std::array<std::byte, 1> buffer{};
    while (socket.send_to(buffer, socket.address()) && socket.receive_from(buffer)) {
    }
  }));
  Ticker ticker(1ms);
  for (int tick = 0; tick < 5; ++tick) must(ticker.wait());
  EXPECT_FALSE(loop.is_done());
}

FIBER_TEST(UnixSockets, ServeAndRemoveTheirFile) {
  if (!has(Capability::unix_sockets, [] { return listen_unix("socket"); })) {
    EXPECT_TRUE(fails_with(dial_unix("socket"), Errc::not_supported));
    return;
  }
  const std::string path = scratch_directory() + "/socket";
  UnixListener listener = must(listen_unix(path));
  EXPECT_TRUE(fails_with(listen_unix(path), Errc::address_in_use, path));
  auto server = must(spawn([&] { return serve(listener, [](HostStream peer) { return peer.write_all("hello"); }); }));
  HostStream client = must(dial_unix(path));
  EXPECT_EQ(read_to_end(client), "hello");
  listener.close();
  must(server.join());
  EXPECT_TRUE(fails_with(dial_unix(path), Errc::not_found, path));
  EXPECT_TRUE(fails_with(listen_unix(std::string(200, 'x')), Errc::invalid_argument, "bytes"));
}

FIBER_TEST(Pipes, CarryBulkAndEnd) {
  if (!has(Capability::pipes, open_pipe)) return;
  Pipe pipe = must(open_pipe());
  const std::string whole = pattern(2'000'000);
  auto reader = spawn_parked([&] { return read_to_end(pipe.reader); });
  must(pipe.writer.write_all(whole));
  pipe.writer.close();
  EXPECT_TRUE(must(reader.join()) == whole);
}

FIBER_TEST(Pipes, TimeOutAndBreakWithoutASignal) {
  if (!has(Capability::pipes, open_pipe)) return;
  Pipe pipe = must(open_pipe());
  EXPECT_TRUE(fails_with(with_timeout(1ms, [&] { return read_some(pipe.reader); }), Errc::timed_out));
  EXPECT_TRUE(fails_with(read_some(pipe.writer), Errc::not_supported));
  auto writer = spawn_parked([&] { return write_forever(pipe.writer); });
  pipe.reader.close();
  EXPECT_TRUE(fails_with(writer.join(), Errc::broken_pipe));
}

FIBER_TEST(Capabilities, WhatOnlySomeHostsHaveIsRefusedOnTheRest) {
  if (has(Capability::signals, [] { return watch_signals({Signal::interrupt}); }))
    must(watch_signals({Signal::interrupt}));
  if (has(Capability::standard_input, open_standard_input)) must(open_standard_input());
  if (has(Capability::foreign_descriptors, [] { return watch_descriptor(-1); })) {
    EXPECT_TRUE(fails_with(watch_descriptor(-1), Errc::invalid_argument));
  }
}

}  // namespace
}  // namespace polder::testing
