#include "tests/protocols/websocket_support.hpp"

namespace polder::testing {
namespace {

using namespace std::string_literals;
using websocket::Kind;
using websocket::Socket;

const std::string upgrade =
    "Connection: keep-alive, Upgrade\r\nUpgrade: WebSocket\r\nSec-WebSocket-Version: 13\r\n"
    "Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n";

// A client's frame of under 126 bytes.
std::string frame(unsigned first_byte, std::string payload) {
  for (char& byte : payload) byte ^= 'm';
  return std::string{static_cast<char>(first_byte), static_cast<char>(0x80 | payload.size())} + "mmmm" + payload;
}

// A server's frame: its first byte and its payload.
std::pair<unsigned, std::string> read_frame(Stream& stream) {
  const auto number = [&](std::size_t size) {
    std::size_t value = 0;
    for (const char byte : read_text(stream, size)) value = value * 256 + static_cast<unsigned char>(byte);
    return value;
  };
  const auto first_byte = static_cast<unsigned>(number(1));
  std::size_t size = number(1);
  if (size >= 126) size = number(size == 126 ? 2 : 8);
  return {first_byte, read_text(stream, size)};
}

FIBER_TEST(WebSocket, ClientAndServerTalkAndCloseOverTls) {
  Site site(websocket::handler(echo_messages, {.protocols = {"new", "old"}}),
            {.secure = must(tls::Server::make({identity("localhost")})),
             .on_error = [](const Error& error) { EXPECT_EQ(error.message(), "GET /: as asked"); }});
  const http::Client client = site.client({.secure = trusting_client()});
  Socket socket = must(websocket::connect(client, "wss://localhost/", {.protocols = {"old", "new"}}));
  EXPECT_EQ(socket.protocol(), "new");
  for (const std::size_t size : {0U, 125U, 126U, 65535U, 65536U, 300'000U}) {
    must(socket.send(pattern(size), Kind::binary));
    const auto message = must(socket.receive());
    EXPECT_TRUE(message && message->kind == Kind::binary && message->data == pattern(size)) << size;
  }
  EXPECT_TRUE(fails_with(with_timeout(1ms, [&] { return socket.receive(); }), Errc::timed_out));
  EXPECT_TRUE(fails_with(socket.send("\xFF"), Errc::invalid_argument));
  EXPECT_TRUE(fails_with(socket.close({1005}), Errc::invalid_argument));
  auto receiver = spawn_parked([&] { return socket.receive(); });
  must(socket.close({4000, "done"}));
  EXPECT_FALSE(must(receiver.join()));
  EXPECT_EQ(socket.peer_closing()->code, 4000);
  EXPECT_TRUE(fails_with(socket.send("late"), Errc::closed));

  socket = must(websocket::connect(client, "wss://localhost/"));
  must(socket.send("fail"));
  EXPECT_FALSE(must(socket.receive()));
  EXPECT_EQ(socket.peer_closing()->code, 1011);
}

FIBER_TEST(WebSocket, UpgradesOnlyProperRequestsFromAllowedOrigins) {
  Site site(websocket::handler(echo_messages, {.origins = {"https://Friend.test/", "capacitor://localhost"}}));
  EXPECT_TRUE(holds(site.ask(request_for("GET /", upgrade)), "Sec-WebSocket-Accept: s3pPLMBiTxaQ9kYGzzhZRbK+xOo=\r\n"));
  for (const auto& [status, headers] :
       std::vector<std::pair<std::string, std::string>>{{"101", upgrade + "Origin: http://site\r\n"},
                                                        {"101", upgrade + "Origin: https://friend.test\r\n"},
                                                        {"403", upgrade + "Origin: http://friend.test\r\n"},
                                                        {"403", upgrade + "Origin: http://site:81\r\n"},
                                                        {"403", upgrade + "Origin: http://site.evil.test\r\n"},
                                                        {"101", upgrade + "Origin: capacitor://localhost\r\n"},
                                                        {"403", upgrade + "Origin: capacitor://other\r\n"},
                                                        {"403", upgrade + "Origin: null\r\n"},
                                                        {this_host() == Host::wasihttp ? "501" : "426", ""},
                                                        {"426", "Sec-WebSocket-Version: 8\r\n" + upgrade},
                                                        {"400", upgrade.substr(0, upgrade.size() - 5) + "\r\n"}}) {
    EXPECT_EQ(status_of(site.ask(request_for("GET /", headers))), status) << headers;
  }
  EXPECT_TRUE(fails_with(websocket::connect(Site(hello).client(), "ws://a/"), Errc::protocol_error, "status 200"));
  Site impostor([](http::Request&, http::Response& response) -> Result<> {
    POLDER_TRY(response.switch_protocol("websocket"));
    return {};
  });
  EXPECT_TRUE(fails_with(websocket::connect(impostor.client(), "ws://a/"), Errc::protocol_error, "not that of"));
}

FIBER_TEST(WebSocket, TheClientTakesOnlyWhatItOffered) {
  Site site(websocket::handler(echo_messages, {.protocols = {"a"}}));
  for (const std::string extra : {"Upgrade: foo\r\n", "Sec-WebSocket-Protocol: b\r\n"}) {
    Puppet meddler([&](Stream& stream, int) {
      const auto far = site.connect();
      must(far->write_all(read_through(stream)));
      const std::string answer = read_through(*far);
      must(stream.write_all(answer.substr(0, answer.size() - 2) + extra + "\r\n"));
    });
    EXPECT_TRUE(fails_with(websocket::connect(meddler.client(), "ws://a/", {.protocols = {"a"}}), Errc::protocol_error))
        << extra;
  }
}

VIRTUAL_TIME_TEST(WebSocket, AShutdownAnswersTheMessageInHandAndThenSays1001) {
  Site site(websocket::handler([](http::Request&, Socket& socket) -> Result<> {
              for (;;) {
                POLDER_TRY_ASSIGN(const auto message, socket.receive());
                if (!message) return {};
                POLDER_TRY(sleep(100ms));
                POLDER_TRY(socket.send(message->data));
                if (message->data == "last") return {};
              }
            }),
            {.grace = 1h});
  Socket idle = must(websocket::connect(site.client(), "ws://a/"));
  Socket busy = must(websocket::connect(site.client(), "ws://a/"));
  Socket leaving = must(websocket::connect(site.client(), "ws://a/"));
  must(busy.send("slow"));
  must(leaving.send("last"));
  must(sleep(1ms));
  const Deadline promptly = 500ms;
  auto shutdown = must(spawn([&] { site.shut_down(); }));
  EXPECT_EQ(must(busy.receive())->data, "slow");
  EXPECT_EQ(must(leaving.receive())->data, "last");
  for (Socket* socket : {&idle, &busy, &leaving}) {
    EXPECT_FALSE(must(socket->receive()));
    EXPECT_EQ(socket->peer_closing()->code, 1001);
  }
  must(shutdown.join());
  EXPECT_FALSE(promptly.has_passed());
}

VIRTUAL_TIME_TEST(WebSocket, JoinsFragmentsAndAnswersEachViolationWithItsCode) {
  Site site(websocket::handler(echo_messages, {.max_message_size = 10}));
  const auto answer_to = [&](const std::string& frames) {
    return body_of(site.ask(request_for("GET /", upgrade) + frames));
  };
  EXPECT_EQ(answer_to(frame(0x01, "\xE2\x82") + frame(0x89, "p") + frame(0x8A, "") + frame(0x00, "") +
                      frame(0x80, "\xAC") + frame(0x88, "")),
            "\x8A\x01p\x81\x03\xE2\x82\xAC\x88\x00"s);
  for (const auto& [code, frames] :
       std::vector<std::pair<int, std::string>>{{1002, "\x81\x01x"},
                                                {1002, frame(0xC1, "x")},
                                                {1002, "\x81\xFE\0\1mmmmx"s},
                                                {1002, "\x82\xFF\x80\0\0\0\0\0\0\0mmmm"s},
                                                {1002, "\x89\xFE\0\x7Emmmm"s},
                                                {1002, frame(0x83, "")},
                                                {1002, frame(0x8B, "")},
                                                {1002, frame(0x09, "")},
                                                {1002, frame(0x80, "x")},
                                                {1002, frame(0x01, "x") + frame(0x81, "y")},
                                                {1002, frame(0x88, "x")},
                                                {1002, frame(0x88, "\x03\xED")},
                                                {1007, frame(0x88, "\x03\xE8\xFF")},
                                                {1007, frame(0x01, "\xC0\x80")},
                                                {1007, frame(0x81, "\xED\xA0\x80")},
                                                {1007, frame(0x81, "\xF4\x90\x80\x80")},
                                                {1007, frame(0x81, "\xE2\x82")},
                                                {1009, frame(0x02, "123456") + frame(0x80, "12345")},
                                                {1009, "\x82\xFF\x7F\xFF\xFF\xFF\xFF\xFF\xFF\xFFmmmmx"}}) {
    const std::string answer = answer_to(frames) + "    ";
    EXPECT_EQ(answer[0], '\x88');
    EXPECT_EQ(answer[2] * 256 + static_cast<unsigned char>(answer[3]), code) << ::testing::PrintToString(frames);
  }
}

VIRTUAL_TIME_TEST(WebSocket, APingDuringABlockedWriteIsAnsweredBetweenFrames) {
  auto [peer, far] = memory_stream_pair(1000);
  Socket socket(std::move(far), Socket::Side::server);
  const std::string large = pattern(500'000);
  auto sender = spawn_parked([&] { return socket.send(large, Kind::binary); });
  must(peer->write_all(frame(0x89, "early") + frame(0x89, "latest") + frame(0x81, "still read")));
  EXPECT_EQ(must(socket.receive())->data, "still read");

  std::string joined;
  std::string pongs;
  for (unsigned first_byte = 0; first_byte != 0x80;) {
    std::string payload;
    std::tie(first_byte, payload) = read_frame(*peer);
    (first_byte == 0x8A ? pongs : joined) += payload;
  }
  EXPECT_EQ(pongs, "earlylatest");
  EXPECT_TRUE(joined == large);
  must(sender.join());
}

FIBER_TEST(WebSocket, MessagesArriveWholeHoweverTheStreamCutsThem) {
  for (const std::size_t capacity : {3U, 1001U, 70'001U}) {
    auto [near, far] = memory_stream_pair(capacity);
    Socket client(std::move(near), Socket::Side::client);
    Socket server(std::move(far), Socket::Side::server);
    for (const std::size_t repeats : {0U, 1U, 500U, 40'000U}) {
      if (repeats > 200 * capacity) continue;
      std::string text;
      while (text.size() < 10 * repeats) text += "a\xC3\xA9\xE4\xB8\x96\xF0\x9F\x98\x80";
      auto sender = must(spawn([&] { return client.send(text); }));
      EXPECT_TRUE(must(server.receive())->data == text) << capacity << " " << repeats;
      must(sender.join());
    }
  }
}

VIRTUAL_TIME_TEST(WebSocket, AnswersTheLast64OfAFloodOfPings) {
  auto [peer, far] = memory_stream_pair(1000);
  Socket socket(std::move(far), Socket::Side::server);
  const auto sender = spawn_parked([&] { return socket.send(pattern(20'000), Kind::binary); });
  const auto receiver = must(spawn([&] { return socket.receive(); }));
  for (int ping = 0; ping < 100; ++ping) must(peer->write_all(frame(0x89, std::to_string(ping))));
  must(sleep(1ms));
  EXPECT_EQ(read_frame(*peer).first, 0x82U);
  for (int ping = 36; ping < 100; ++ping) EXPECT_EQ(read_frame(*peer), std::pair(0x8AU, std::to_string(ping)));
}

VIRTUAL_TIME_TEST(WebSocket, ACloseDuringABlockedWriteFollowsTheFrameInHand) {
  auto [peer, far] = memory_stream_pair(1000);
  Socket socket(std::move(far), Socket::Side::server);
  auto sender = spawn_parked([&] { return socket.send(pattern(500'000), Kind::binary); });
  const auto closer = spawn_parked([&] { return socket.close(); }, "closer");
  EXPECT_EQ(read_frame(*peer).first, 0x02U);
  EXPECT_EQ(read_frame(*peer).first, 0x88U);
  EXPECT_TRUE(fails_with(sender.join(), Errc::closed));
}

VIRTUAL_TIME_TEST(WebSocket, APeerThatIsSilentOrDeafIsDropped) {
  const auto check = [](const websocket::Options& options, const std::function<Result<>(Socket&)>& wait) {
    auto [peer, far] = memory_stream_pair();
    Socket socket(std::move(far), Socket::Side::server, options);
    EXPECT_TRUE(fails_with(wait(socket), Errc::timed_out));
    EXPECT_FALSE(socket.is_open());
    return read_to_end(*peer);
  };
  EXPECT_EQ(check({.idle_timeout = 10ms}, [](Socket& socket) { return fail(socket.receive().error()); }), "\x89\x00"s);
  EXPECT_EQ(check({.close_timeout = 200ms}, [](Socket& socket) { return socket.close(); }), "\x88\x02\x03\xE8");
  check({.write_timeout = 10ms}, [](Socket& socket) { return socket.send(pattern(1 << 20), Kind::binary); });
}

VIRTUAL_TIME_TEST(WebSocket, APauseBetweenReceivesDoesNotCountAsThePeersSilence) {
  auto [peer, far] = memory_stream_pair();
  Socket socket(std::move(far), Socket::Side::server, {.idle_timeout = 600ms});
  auto receiver = must(spawn([&] { return socket.receive(); }));
  EXPECT_EQ(read_frame(*peer).first, 0x89U);
  receiver.cancel();
  EXPECT_TRUE(fails_with(receiver.join(), Errc::cancelled));
  must(peer->write_all(frame(0x81, "waiting")));
  must(sleep(310ms));
  EXPECT_EQ(must(socket.receive())->data, "waiting");
}

VIRTUAL_TIME_TEST(WebSocket, APongWithNoRoomNeitherStopsTheReaderNorIsLost) {
  auto [peer, far] = memory_stream_pair(64);
  Socket socket(std::move(far), Socket::Side::server, {.write_timeout = 5s});
  must(socket.send(std::string(58, 'a')));
  must(peer->write_all(frame(0x89, "half fits") + frame(0x81, "still read")));
  EXPECT_EQ(must(socket.receive())->data, "still read");
  EXPECT_TRUE(fails_with(with_timeout(1ms, [&] { return socket.receive(); }), Errc::timed_out));
  const auto receiver = must(spawn([&] { return socket.receive(); }));
  EXPECT_EQ(read_frame(*peer).second.size(), 58U);
  EXPECT_EQ(read_frame(*peer), std::pair(0x8AU, "half fits"s));
  EXPECT_TRUE(socket.is_open());
}

FIBER_TEST_WITH(one_thread, WebSocket, TheDestructorWaitsForCallsThatAreUnderWay) {
  for (const bool closes : {true, false}) {
    auto [peer, far] = memory_stream_pair(1);
    auto socket = std::make_unique<Socket>(std::move(far), Socket::Side::server);
    bool has_returned = false;
    const auto other = spawn_parked([&, &borrowed = *socket] {
      EXPECT_FALSE(closes ? borrowed.close() : borrowed.send(std::string(20'000, 'x')));  // Too large to hold.
      has_returned = true;
    });
    socket.reset();
    EXPECT_TRUE(has_returned);
  }
}

FIBER_TEST(WebSocket, AHandlersOwnFailureIsReportedEvenAfterACleanClose) {
  const auto talk = [](http::Request& request, Socket& socket) -> Result<> {
#ifdef __cpp_exceptions
    if (request.path() == "/throws") throw std::runtime_error("thrown");
#endif
    POLDER_TRY(socket.receive());
    return request.path() == "/sends" ? socket.send("late") : fail(Errc::io_error, "not saved");
  };
  Channel<std::string> reports(4);
  Site site(websocket::handler(talk), {.on_error = [&](const Error& error) { must(reports.send(error.message())); }});
  const auto visit = [&](std::string_view line) {
    return body_of(site.ask(request_for(line, upgrade) + frame(0x88, "")));
  };
  visit("GET /sends");
  visit("GET /fails");
  EXPECT_EQ(must(reports.receive()), "GET /fails: not saved");
#ifdef __cpp_exceptions
  EXPECT_EQ(visit("GET /throws"), "\x88\x02\x03\xF3");
  EXPECT_EQ(must(reports.receive()), "GET /throws: uncaught exception: thrown");
#endif
}

}  // namespace
}  // namespace polder::testing
