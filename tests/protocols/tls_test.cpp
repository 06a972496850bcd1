#include <polder/file.hpp>
#include <polder/testing/stream_conformance.hpp>

#include "protocols/http/message/output.hpp"
#include "tests/protocols/tls_support.hpp"

namespace polder::testing {
namespace {

// Over TCP where the host can dial, so that both kinds of transport are covered.
StreamPair secure_sockets(tls::Version version) {
  if (!supports(Capability::dial)) return secure_pair(version);
  auto [near, far] = tcp_pair();
  return secure_pair(version,
                     {std::make_unique<TcpStream>(std::move(near)), std::make_unique<TcpStream>(std::move(far))});
}

StreamKind over_sockets(const std::string& name, tls::Version version) {
  StreamKind kind{name, [version] { return secure_sockets(version); }, several_processors};
#ifdef _WIN32
  kind.end_must_be_read = true;  // Wine hides a hang-up behind the closing alert.
#endif
  return kind;
}

INSTANTIATE_TEST_SUITE_P(
    Tls, StreamConformance,
    ::testing::Values(StreamKind{"v13", [] { return secure_pair(tls::Version::tls_1_3); }, several_processors},
                      over_sockets("v13_tcp", tls::Version::tls_1_3), over_sockets("v12_tcp", tls::Version::tls_1_2)),
    ::testing::PrintToStringParamName());

FIBER_TEST_WITH(one_thread, Tls, FailingHandshakesDoNotHarmAHealthyStream) {
  const StreamPair healthy = secure_pair(tls::Version::tls_1_3);
  const tls::Server server = server_for("localhost");
  for (unsigned round = 0; round < 50; ++round) {
    auto reader = must(spawn([&] { return read_text(*healthy.second, 4); }));
    auto [near, far] = memory_stream_pair();
    must(write_and_end(*near, std::string("\x16\x03\x03\x00\x40", 5) + pattern(64, round)));
    EXPECT_FALSE(server(std::move(far)));
    must(healthy.first->write_all("fine"));
    EXPECT_EQ(must(reader.join()), "fine");
  }
  auto [silent, far] = memory_stream_pair();
  EXPECT_TRUE(fails_with(server_for("localhost", {.timeout = 5ms})(std::move(far)), Errc::timed_out, "TLS handshake"));
}

FIBER_TEST_WITH(one_thread, Tls, WhatOtherCodeLeavesInTheErrorQueueFailsNothing) {
  const StreamPair pair = secure_pair(tls::Version::tls_1_3);
  auto reader = spawn_parked([&] { return read_text(*pair.second, 4); });
  must(connection(pair.first).update_keys());  // After this record, the read asks OpenSSL why it has no data.
  ERR_raise(ERR_LIB_SSL, SSL_R_BAD_LENGTH);
  wait_until_parked("parked");
  must(pair.first->write_all("fine"));
  EXPECT_EQ(must(reader.join()), "fine");
}

FIBER_TEST(Tls, KeysChangeInTheMiddleOfTransfersBothWays) {
  const StreamPair pair = secure_pair(tls::Version::tls_1_3, memory_stream_pair(4096));
  const std::string whole = pattern(400'000);
  Group group;
  for (const auto* end : {&pair.first, &pair.second}) {
    must(group.spawn([&whole, end] {
      for (std::size_t start = 0; start < whole.size(); start += 20'000) {
        must(connection(*end).update_keys());
        must((*end)->write_all(whole.substr(start, 20'000)));
      }
      return (*end)->close_write();
    }));
    must(group.spawn([&whole, end] { EXPECT_TRUE(read_to_end(**end) == whole); }));
  }
  must(group.join());
  EXPECT_TRUE(fails_with(connection(secure_pair(tls::Version::tls_1_2).first).update_keys(), Errc::not_supported));
}

FIBER_TEST(Tls, TicketsAndKeyUpdatesAreNothingToRead) {
  const StreamPair pair = secure_pair(tls::Version::tls_1_3);
  must(connection(pair.second).update_keys());
  EXPECT_FALSE(must(pair.first->wait_readable(Time())));
  must(pair.second->write_all("x"));
  EXPECT_TRUE(must(pair.first->wait_readable(Time())));
  EXPECT_EQ(read_text(*pair.first, 1), "x");
}

FIBER_TEST(Tls, ARequestToRenegotiateIsRefusedAtOnce) {
  RawPeer server("localhost");
  auto [near, far] = server.accept(trusting_client({.newest = tls::Version::tls_1_2}));
  Stream& client = *near.value();
  client.set_write_deadline(Time());
  auto reader = must(spawn([&] { return read_some(client); }));
  ASSERT_EQ(SSL_renegotiate(server.ssl()), 1);
  ASSERT_EQ(SSL_do_handshake(server.ssl()), 1);
  must((*far)->write_all(""));
  EXPECT_TRUE(fails_with(read_some(**far), Errc::protocol_error, "no renegotiation"));
  EXPECT_TRUE(fails_with(reader.join(), Errc::protocol_error, "alert handshake_failure"));
  EXPECT_TRUE(fails_with(client.write_all("x"), Errc::timed_out));
}

VIRTUAL_TIME_TEST(Tls, AWriteWaitsForTheRestOfAHandshakeMessage) {
  for (const bool has_reader : {false, true}) {
    RawPeer server("localhost");  // Its ticket holds the client's certificate, and so takes several records.
    SSL_CTX_set_max_send_fragment(server.context(), 512);
    SSL_CTX_set_verify(server.context(), SSL_VERIFY_PEER, [](int, X509_STORE_CTX*) { return 1; });
    StreamPair transports = memory_stream_pair();
    Stream& beneath = *transports.second;
    auto [near, far] =
        server.accept(trusting_client({.identity = identity("rsa")}), "localhost", std::move(transports));
    Stream& client = *near.value();
    const std::string ticket(as_text(std::exchange(server.engine().output(), {}).bytes()));
    ASSERT_GT(ticket.size(), 700U);
    must(beneath.write_all(ticket.substr(0, 600)));
    EXPECT_FALSE(must(client.wait_readable(Time())));

    auto reader = must(spawn([&] { return has_reader ? read_text(client, 1) : "y"; }));
    must(sleep(1ms));
    auto writer = must(spawn([&] { return client.write_all("x"); }));
    must(sleep(1ms));
    must(beneath.write_all(ticket.substr(600)));
    must(writer.join());
    EXPECT_EQ(read_text(*far.value(), 1), "x");
    must((*far)->write_all("y"));
    EXPECT_EQ(must(reader.join()), "y");
  }
}

VIRTUAL_TIME_TEST(Tls, CloseIsBoundedWhenThePeerNeverReads) {
  for (const bool has_deadline : {true, false}) {
    const StreamPair pair = secure_pair(tls::Version::tls_1_3);
    write_until_stuck(*pair.first);
    if (has_deadline) pair.first->set_write_deadline(1ms);
    const Deadline limit = tls::Connection::close_limit;
    pair.first->close();
    EXPECT_EQ(limit.has_passed(), !has_deadline);
    EXPECT_TRUE(fails_with(write_forever(*pair.second), Errc::broken_pipe));
  }
}

VIRTUAL_TIME_TEST(Tls, CloseSendsItsAlertLongAfterTheLastWritesDeadline) {
  const StreamPair pair = secure_pair(tls::Version::tls_1_3);
  pair.first->set_write_deadline(1s);
  must(pair.first->write_all("ab"));
  must(sleep(2s));
  pair.first->close();
  EXPECT_EQ(read_text(*pair.second, 2), "ab");
  EXPECT_TRUE(read_some(*pair.second) == "");
}

VIRTUAL_TIME_TEST(Tls, TheDestructorWaitsForACloseThatIsUnderWay) {
  StreamPair pair = secure_pair(tls::Version::tls_1_3);
  const std::string sent = write_until_stuck(*pair.first);
  auto closer = spawn_parked([&near = *pair.first] { near.close(); });
  auto owner = must(spawn([&] {
    EXPECT_TRUE(fails_with(read_some(*pair.first), Errc::closed));
    pair.first.reset();
  }));
  must(sleep(1ms));
  ASSERT_FALSE(owner.is_done());
  EXPECT_TRUE(read_to_end(*pair.second) == sent);
  must(closer.join());
  must(owner.join());
}

FIBER_TEST_WITH(one_thread, Tls, TheDestructorWaitsForACallThatHasOnlyGivenWay) {
  StreamPair pair = secure_pair(tls::Version::tls_1_3);
  bool has_left = false;
  auto reader = must(spawn([&has_left, stream = pair.first.get()] {
    Result<std::size_t> count;
    while (count) count = stream->read({});
    has_left = true;
    return count;
  }));
  must(yield());
  pair.first.reset();
  EXPECT_TRUE(has_left);
  EXPECT_TRUE(fails_with(reader.join(), Errc::closed));
}

FIBER_TEST(Tls, ACutOrForgedTransportIsNoCleanEnd) {
  for (const bool is_forged : {false, true}) {
    StreamPair transports = memory_stream_pair();
    Stream& beneath = *transports.first;
    const StreamPair pair = secure_pair(tls::Version::tls_1_3, std::move(transports));
    must(pair.first->write_all("ab"));
    must(write_and_end(beneath, is_forged ? std::string("\x17\x03\x03\x00\x40", 5) + pattern(64) : ""));
    EXPECT_EQ(read_text(*pair.second, 2), "ab");
    EXPECT_TRUE(must(pair.second->wait_readable()));
    for (int again = 0; again < 2; ++again) {
      EXPECT_TRUE(fails_with(read_some(*pair.second), is_forged ? Errc::protocol_error : Errc::unexpected_end));
    }
  }
}

FIBER_TEST(Http, AFileThatIsTooShortFailsAlikeAtAnySize) {
  if (!has(Capability::files, [] { return File::open("anything"); })) return;
  const std::string path = scratch_directory() + "/file";
  must(must(File::open(path, OpenMode::write)).write_all("short"));
  File file = must(File::open(path));
  for (const unsigned length : {10U, 20'000U}) {
    const StreamPair pair = memory_stream_pair();
    EXPECT_TRUE(fails_with(http::detail::Output(*pair.first, 1h).write_file(file, 0, length), Errc::unexpected_end));
  }
}

FIBER_TEST(Https, AFileIsNotSentWhileTlsHoldsItsTail) {
  if (!has(Capability::files, [] { return File::open("anything"); })) return;
  const std::string path = scratch_directory() + "/file";
  must(must(File::open(path, OpenMode::write)).write_all(pattern(20'000)));
  File file = must(File::open(path));
  const StreamPair pair = secure_pair(tls::Version::tls_1_3, memory_stream_pair(4096));
  EXPECT_TRUE(fails_with(http::detail::Output(*pair.first, 20ms).write_file(file, 0, 20'000), Errc::timed_out));
}

VIRTUAL_TIME_TEST(Https, AnIdleConnectionEndsWithTheClosingAlert) {
  Site site(hello, {.secure = server_for("localhost"), .idle_timeout = 400ms, .write_timeout = 300ms});
  const auto stream = must(trusting_client()(site.connect(), "localhost"));
  must(stream->write_all(request_for("GET /")));
  read_through(*stream, "hello");
  EXPECT_EQ(must(read_some(*stream)), "");
}

}  // namespace
}  // namespace polder::testing
