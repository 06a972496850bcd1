#include <polder/websocket.hpp>

#include "tests/protocols/support.hpp"

namespace polder::testing {
namespace {

/// Both ends of a WebSocket.
struct Member {
  explicit Member(websocket::Room& room, std::size_t capacity = 65536) : Member(memory_stream_pair(capacity)) {
    must(room.join(*server));
  }
  explicit Member(StreamPair ends)
      : client(std::move(ends.first), websocket::Socket::Side::client),
        server(std::in_place, std::move(ends.second), websocket::Socket::Side::server) {}

  std::string next() { return must(client.receive()).value_or(websocket::Message{.data = "closed"}).data; }

  websocket::Socket client;
  std::optional<websocket::Socket> server;
};

FIBER_TEST(Room, MembersGetEachMessageInOrderWithTheirOwn) {
  websocket::Room room;
  Member first(room);
  Member second(room);
  must(room.join(*first.server));
  EXPECT_EQ(room.size(), 2U);
  const std::string large = pattern(300'000);
  must(room.broadcast("all"));
  must(room.broadcast("others", websocket::Kind::text, &*first.server));
  must(first.server->send("own"));
  must(room.broadcast(large, websocket::Kind::binary));
  room.leave(*second.server);
  must(room.broadcast(""));
  auto closing = must(spawn([&] { return first.server->close(); }));
  for (const std::string& text : std::vector<std::string>{"all", "own", large, "", "closed"})
    EXPECT_TRUE(first.next() == text);
  for (const std::string& text : std::vector<std::string>{"all", "others", large}) EXPECT_TRUE(second.next() == text);
  must(closing.join());
  must(second.server->send("alone"));
  EXPECT_EQ(second.next(), "alone");
}

VIRTUAL_TIME_TEST(Room, APingIsAnsweredInsideALargeBroadcast) {
  websocket::Room room;
  auto [peer, far] = memory_stream_pair(1000);
  websocket::Socket socket(std::move(far), websocket::Socket::Side::server);
  must(room.join(socket));
  const auto receiver = must(spawn([&] { return socket.receive(); }));
  must(room.broadcast(std::string(500'000, 'x')));
  must(sleep(1ms));
  must(peer->write_all("\x89\x80mask"));
  must(sleep(1ms));
  read_text(*peer, 10 + 65536);
  EXPECT_EQ(read_text(*peer, 2), std::string("\x8A\0", 2));
}

FIBER_TEST(Room, RefusesWhatItCannotSend) {
  websocket::Room room;
  Member member(room);
  EXPECT_TRUE(fails_with(room.join(member.client), Errc::invalid_argument, "server's"));
  EXPECT_TRUE(fails_with(room.broadcast("\xFF"), Errc::invalid_argument, "UTF-8"));
  EXPECT_TRUE(fails_with(with_timeout(0s, [&] { return room.broadcast("late"); }), Errc::timed_out));
  must(room.broadcast("first"));
  EXPECT_EQ(member.next(), "first");
}

TEST(Room, BroadcastsOnlyFromAFiber) { EXPECT_TRUE(fails_with(websocket::Room().broadcast("x"), Errc::not_in_fiber)); }

FIBER_TEST(Room, ASlowMemberIsDroppedAndHoldsUpNobody) {
  websocket::Room room(100'000);
  Member slow(room, 100);
  Member quick(room);
  auto listening = spawn_parked([&] { return slow.server->receive(); });
  for (unsigned index = 0; index < 200; ++index) {
    must(room.broadcast(pattern(1000, index), websocket::Kind::binary));
    ASSERT_TRUE(quick.next() == pattern(1000, index));
  }
  EXPECT_TRUE(fails_with(listening.join(), Errc::limit_reached, "behind"));
  EXPECT_FALSE(slow.server->is_open());
}

FIBER_TEST_WITH(one_thread, Room, ALoopOfBroadcastsOverrunsNoMemberThatKeepsUp) {
  websocket::Room room(500'000);
  Member member(room, 1 << 20);
  auto reader = must(spawn([&] {
    for (int index = 0; index < 100; ++index) EXPECT_EQ(member.next().size(), 50'000U);
  }));
  for (int index = 0; index < 100; ++index) must(room.broadcast(std::string(50'000, 'x')));
  must(reader.join());
}

FIBER_TEST(Room, SocketsAndRoomsMayGoInAnyOrder) {
  auto room = std::make_unique<websocket::Room>();
  Member outlasting(*room);
  Group broadcasters;
  for (int index = 0; index < 2; ++index) {
    must(broadcasters.spawn([&]() -> Result<> {
      for (;;) {
        POLDER_TRY(room->broadcast("news", websocket::Kind::text, &*outlasting.server));
        POLDER_TRY(yield());
      }
    }));
  }
  for (int round = 0; round < 100; ++round) EXPECT_EQ(Member(*room, 10).next(), "news");
  EXPECT_EQ(room->size(), 1U);
  broadcasters.cancel();
  must(broadcasters.join());
  room.reset();
  must(outlasting.server->send("still here"));
  EXPECT_EQ(outlasting.next(), "still here");
}

FIBER_TEST(Room, WhatSendAcceptedOutlastsTheSocket) {
  for (const bool is_cancelled : {false, true}) {
    Member member(memory_stream_pair());
    must(member.server->send("one"));
    must(member.server->send("two"));
    must(with_timeout(is_cancelled ? 0h : 1h, [&] { member.server.reset(); }));
    EXPECT_EQ(member.next(), "one");
    EXPECT_EQ(member.next(), "two");
  }
}

}  // namespace
}  // namespace polder::testing
