// WebSocket's compression, and `ping`.
#include "tests/protocols/websocket_support.hpp"

namespace polder::testing {
namespace {

using namespace std::string_literals;
using Side = websocket::Socket::Side;

FIBER_TEST(Deflate, IsAgreedOnlyIfBothSidesAsk) {
  for (const bool server : {false, true}) {
    Site site(websocket::handler(echo_messages, {.compresses = server}));
    for (const bool client : {false, true}) {
      websocket::Socket socket = must(websocket::connect(site.client(), "ws://a/", {.compresses = client}));
      EXPECT_EQ(socket.compresses(), server && client);
      for (const std::string& data : {""s, "a"s, std::string(300'000, 'x'), pattern(300'000)}) {
        must(socket.send(data, websocket::Kind::binary));
        EXPECT_TRUE(must(socket.receive())->data == data);
      }
    }
  }
}

FIBER_TEST(Deflate, AServerTakesTheFirstOfferThatItCan) {
  Site site(websocket::handler(echo_messages, {.compresses = true}));
  const auto answer_to = [&](const std::string& offers) {
    return site.ask(request_for("GET /",
                                "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n"
                                "Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\nSec-WebSocket-Extensions: " +
                                    offers + "\r\n"));
  };
  EXPECT_TRUE(holds(
      answer_to("x-other, permessage-deflate; odd, permessage-deflate; server_max_window_bits=\"10\""),
      "permessage-deflate; server_no_context_takeover; client_no_context_takeover; server_max_window_bits=10\r\n"));
  const std::string declined = answer_to("permessage-deflate; server_max_window_bits=16");
  EXPECT_TRUE(status_of(declined) == "101" && !declined.contains("Extensions")) << declined;
}

FIBER_TEST(Deflate, ReadsTheStandardsExamplesAndRefusesWhatIsWrong) {
  const auto hear = [](const std::string& frames, bool compresses = true) {
    auto [peer, own] = memory_stream_pair();
    websocket::Socket socket(std::move(own), Side::client, {.close_timeout = 0s, .compresses = compresses});
    must(write_and_end(*peer, frames));
    const auto message = socket.receive();
    return message ? (*message)->data : message.error().message();
  };
  // RFC 7692, 7.2.3: whole, in fragments, stored, and with the final bit.
  for (const std::string& frames :
       {"\xC1\x07\xF2\x48\xCD\xC9\xC9\x07\0"s, "\x41\x03\xF2\x48\xCD\x80\x04\xC9\xC9\x07\0"s,
        "\xC1\x0B\0\5\0\xFA\xFFHello\0"s, "\xC1\x08\xF3\x48\xCD\xC9\xC9\x07\0\0"s}) {
    EXPECT_EQ(hear(frames), "Hello");
    EXPECT_TRUE(holds(hear(frames, false), "malformed"));
  }
  EXPECT_TRUE(holds(hear("\xC1\x03\xFF\xFF\xFF"), "corrupt"));
  EXPECT_TRUE(holds(hear("\xC1\x07\0\1\0\xFE\xFF\xFF\0"s), "UTF-8"));
  EXPECT_TRUE(holds(hear("\xC9\0"s), "malformed"));
}

FIBER_TEST(Deflate, TheLimitIsOnWhatAMessageGrowsTo) {
  auto [near, far] = memory_stream_pair();
  websocket::Socket client(std::move(near), Side::client, {.compresses = true});
  websocket::Socket server(std::move(far), Side::server,
                           {.max_message_size = 100'000, .close_timeout = 0s, .compresses = true});
  must(client.send(std::string(100'000, 'x')));
  must(client.send(std::string(100'001, 'x')));
  EXPECT_EQ(must(server.receive())->data.size(), 100'000U);
  const auto answering = must(spawn([&] { return client.receive(); }));
  EXPECT_TRUE(fails_with(server.receive(), Errc::too_large));
}

FIBER_TEST(Deflate, ARoomServesMembersOfBothKinds) {
  websocket::Room room;
  auto [plain_peer, plain_end] = memory_stream_pair();
  auto [packed_peer, packed_end] = memory_stream_pair();
  websocket::Socket plain(std::move(plain_end), Side::server, {.close_timeout = 0s});
  websocket::Socket packed(std::move(packed_end), Side::server, {.close_timeout = 0s, .compresses = true});
  must(room.join(plain));
  must(room.join(packed));
  const std::string text(10'000, 'x');
  must(room.broadcast(text));
  must(room.broadcast(text));
  EXPECT_TRUE(read_text(*plain_peer, 10'004) == "\x81\x7E\x27\x10" + text);
  const std::string head = read_text(*packed_peer, 2);
  EXPECT_TRUE(head[0] == '\xC1' && head[1] < 100);
  read_text(*packed_peer, static_cast<std::size_t>(head[1]));
  EXPECT_TRUE(must(websocket::Socket(std::move(packed_peer), Side::client, {.compresses = true}).receive())->data ==
              text);
}

VIRTUAL_TIME_TEST(Ping, GivesTheRoundTripAndKeepsTheMessagesBeforeIt) {
  auto [near, far] = memory_stream_pair();
  websocket::Socket client(std::move(near), Side::client, {.max_message_size = 1000, .idle_timeout = 10s});
  websocket::Socket server(std::move(far), Side::server, {.idle_timeout = Duration::forever()});
  must(server.send("first"));
  auto peer = must(spawn([&] { return sleep(2s) && server.receive(); }));
  EXPECT_EQ(must(client.ping()) / 1ms, 2000);
  EXPECT_EQ(must(client.receive())->data, "first");

  auto receiver = spawn_parked([&] { return client.receive(); });
  EXPECT_LT(must(client.ping()), 1ms);
  must(server.send("second"));
  EXPECT_EQ(must(receiver.join())->data, "second");

  for (int index = 0; index < 3; ++index) must(server.send(std::string(600, 'x')));
  EXPECT_TRUE(fails_with(client.ping(), Errc::limit_reached));
  for (int index = 0; index < 3; ++index) EXPECT_EQ(must(client.receive())->data.size(), 600U);

  must(client.send("that ends the peer's receive"));
  must(peer.join());
  EXPECT_TRUE(fails_with(client.ping(), Errc::timed_out));
}

VIRTUAL_TIME_TEST(Ping, HoldsBackNoMessageWhileItWaits) {
  auto [near, far] = memory_stream_pair();
  websocket::Socket client(std::move(near), Side::client);
  websocket::Socket server(std::move(far), Side::server);
  const auto pinger = spawn_parked([&] { return client.ping(); });
  must(server.send("early"));
  must(sleep(1ms));
  const auto later = must(spawn([&] { return sleep(1ms) && server.send("late"); }));
  for (const char* text : {"early", "late"})
    EXPECT_EQ(must(with_timeout(1s, [&] { return client.receive(); }))->data, text);
}

}  // namespace
}  // namespace polder::testing
