// What a handshake settles, how sessions are resumed, and how handshakes take turns.
#include "support/host.hpp"
#include "tests/protocols/tls_support.hpp"

namespace polder::testing {
namespace {

FIBER_TEST(Handshake, ChoosesByServerNameAndProtocol) {
  const auto server = must(tls::Server::make({identity("localhost"), identity("other")}, {.protocols = {"b", "a"}}));
  for (const auto version : both_versions) {
    const tls::Client client = trusting_client({.protocols = {"c", "a", "b"}, .newest = version});
    for (const auto* host : {"localhost", "www.other.test"}) {
      auto [near, far] = shake_hands(client, server, host);
      ASSERT_TRUE(near && far) << host;
      EXPECT_EQ((*far)->server_name(), host);
      EXPECT_EQ((*far)->protocol(), "b");
      EXPECT_EQ((*near)->protocol(), "b");
    }
    EXPECT_EQ(must(shake_hands(client, server, "127.0.0.1").second)->server_name(), "");
    EXPECT_TRUE(fails_with(shake_hands(client, server, "").first, Errc::invalid_argument));
  }
}

FIBER_TEST(Handshake, WithNothingInCommonEachSideNamesTheCause) {
  const auto server = server_for("localhost", {.protocols = {"a"}, .oldest = tls::Version::tls_1_3});
  const Ends by_protocol = shake_hands(trusting_client({.protocols = {"z"}}), server);
  EXPECT_TRUE(fails_with(by_protocol.first, Errc::protocol_error, "alert no_application_protocol"));
  EXPECT_TRUE(fails_with(by_protocol.second, Errc::protocol_error, "shares no ALPN protocol"));
  const Ends by_version = shake_hands(trusting_client({.newest = tls::Version::tls_1_2}), server);
  EXPECT_TRUE(fails_with(by_version.first, Errc::protocol_error, "alert protocol_version"));
  EXPECT_TRUE(fails_with(by_version.second, Errc::protocol_error, "shares no version"));
}

FIBER_TEST(Handshake, DefaultProtocolsGiveWayToTheProgramsAndNeedNoMatch) {
  using Names = std::vector<std::string>;
  const auto chosen = [](const Names& of_client, const Names& of_server) {
    static constexpr std::array<std::string_view, 2> defaults{"h2", "http/1.1"};
    const auto client = [&](std::unique_ptr<Stream> transport, std::string_view host) {
      return trusting_client({.protocols = of_client})(std::move(transport), host, defaults);
    };
    const auto server = [&](std::unique_ptr<Stream> transport) {
      return server_for("localhost", {.protocols = of_server})(std::move(transport), defaults);
    };
    return std::string(must(shake_hands(client, server).first)->protocol());
  };
  EXPECT_EQ(chosen({}, {}), "h2");
  EXPECT_EQ(chosen({"http/1.1"}, {}), "http/1.1");
  EXPECT_EQ(chosen({}, {"http/1.1"}), "http/1.1");
  EXPECT_EQ(chosen({"other"}, {}), "");
}

FIBER_TEST(Handshake, EveryKindOfKeyWorksOnBothSidesOnASmallStack) {
  for (const auto* name : {"rsa", "pss", "p384", "p521", "ed25519"}) {
    for (const auto version : both_versions) {
      const auto on_small_stack = [](auto body) { return must(spawn(body, {.stack_size = 65536})).join(); };
      const auto client = [&](std::unique_ptr<Stream> transport, std::string_view host) {
        return on_small_stack([&] {
          return trusting_client({.newest = version, .identity = identity(name)})(std::move(transport), host);
        });
      };
      const auto server = [&](std::unique_ptr<Stream> transport) {
        return on_small_stack([&] { return server_for(name, {.client_roots = test_roots()})(std::move(transport)); });
      };
      const auto [near, far] = shake_hands(client, server);
      EXPECT_EQ(peer_name(near), name);
      EXPECT_EQ(peer_name(far), name);
    }
  }
}

FIBER_TEST(Handshake, AServerShowsTheKeyThatTheClientCanCheck) {
  const auto server =
      must(tls::Server::make({identity("other"), identity("localhost"), identity("p384"), identity("rsa")}));
  for (const int version : {TLS1_2_VERSION, TLS1_3_VERSION}) {
    for (const auto& [signatures, name] : {std::pair{"rsa_pss_rsae_sha256", "rsa"}, {"ECDSA+SHA256", "localhost"}}) {
      RawPeer client;
      SSL_CTX_set_max_proto_version(client.context(), version);
      SSL_CTX_set1_sigalgs_list(client.context(), signatures);
      EXPECT_EQ(peer_name(client.dial(server, [](SSL* ssl) { SSL_set_tlsext_host_name(ssl, "localhost"); }).first),
                name);
    }
  }
  RawPeer older("rsa");
  SSL_CTX_set1_sigalgs_list(older.context(), "rsa_pss_rsae_sha256");
  EXPECT_EQ(peer_name(older.accept(trusting_client({.newest = tls::Version::tls_1_2})).first), "rsa");
}

FIBER_TEST(Handshake, TheFastestConstantTimeCipherComesFirst) {
  const std::string_view best = support::has_aes_instructions() ? "AES_128_GCM" : "CHACHA20";
  for (const auto version : both_versions) {
    EXPECT_TRUE(holds(must(RawPeer("localhost").accept(trusting_client({.newest = version})).first)->cipher(), best));
    const tls::Server server = server_for("localhost", {.newest = version});
    EXPECT_TRUE(holds(must(RawPeer().dial(server).first)->cipher(), best));
    const auto prefer_chacha = [](SSL* ssl) {
      SSL_set_ciphersuites(ssl, "TLS_CHACHA20_POLY1305_SHA256:TLS_AES_128_GCM_SHA256");
      SSL_set_cipher_list(ssl, "CHACHA20:AESGCM");
    };
    EXPECT_TRUE(holds(must(RawPeer().dial(server, prefer_chacha).first)->cipher(), "CHACHA20"));
  }
}

FIBER_TEST(Handshake, ABadSetUpFailsAtOnce) {
  const auto refuses = [](const std::string& name, const tls::HandshakeOptions& options, std::string_view words) {
    return fails_with(tls::Server::make({identity("localhost"), identity(name)}, options), Errc::invalid_argument,
                      words);
  };
  EXPECT_TRUE(refuses("weak", {}, "the certificate text (ee key too small)"));
  EXPECT_TRUE(refuses("koblitz", {}, "P-256, P-384 or P-521"));
  EXPECT_TRUE(refuses("rsa", {.protocols = {""}}, "ALPN"));
  EXPECT_TRUE(refuses("rsa", {.oldest = tls::Version::tls_1_3, .newest = tls::Version::tls_1_2}, "`oldest`"));
  EXPECT_TRUE(refuses("rsa", {.timeout = 0s}, "`timeout`"));
  EXPECT_TRUE(refuses("rsa", {.session_lifetime = 200h}, "`session_lifetime`"));
  EXPECT_TRUE(refuses("rsa", {.identity = identity("client")}, "is for a client"));
  EXPECT_TRUE(refuses("rsa", {.allow_anonymous_clients = true}, "needs `client_roots`"));
  EXPECT_TRUE(refuses("rsa", {.max_handshakes = 0}, "`max_handshakes`"));
  EXPECT_TRUE(fails_with(tls::Server::make({}), Errc::invalid_argument, "needs an identity"));
  EXPECT_TRUE(
      fails_with(tls::Client::make(test_roots(), {.identity = identity("weak")}), Errc::invalid_argument, "too small"));
  EXPECT_TRUE(fails_with(tls::Client::make(test_roots(), {.client_roots = test_roots()}), Errc::invalid_argument,
                         "for a server"));
}

FIBER_TEST(Handshake, PlainHttpIsNamedOnBothSides) {
  for (const std::string method : {"GET", "HEAD", "PROPFIND"}) {
    auto [near, far] = memory_stream_pair(4096);
    auto accepting = must(spawn([&] { return server_for("localhost")(std::move(far)); }));
    must(near->write_all(method.substr(0, 1)));
    must(write_and_end(*near, request_for(method.substr(1) + " /") + pattern(100'000)));
    const std::string answer = read_to_end(*near);
    EXPECT_EQ(status_of(answer), "400");
    EXPECT_EQ(body_of(answer).contains("takes HTTPS"), method != "HEAD");
    EXPECT_TRUE(fails_with(accepting.join(), Errc::protocol_error, "the client sent plain HTTP"));
  }
  for (const auto& [opening, words] :
       {std::pair{"HTTP/1.1 400 No\r\n\r\n", "plain HTTP"}, {"220 mail\r\n", "not TLS"}}) {
    auto [near, far] = memory_stream_pair();
    must(far->write_all(opening));
    EXPECT_TRUE(fails_with(trusting_client()(std::move(near), "localhost"), Errc::protocol_error, words));
  }
}

bool resumes(const tls::Client& client, const tls::Server& server, std::string_view host = "localhost") {
  auto [near, far] = converse(client, server, host);
  const bool is_resumed = must(std::move(near))->is_resumed();
  EXPECT_EQ(must(std::move(far))->is_resumed(), is_resumed);
  return is_resumed;
}

FIBER_TEST(Resumption, IsOnByDefaultAndKeepsBothIdentities) {
  for (const auto version : both_versions) {
    const auto server = server_for("localhost", {.protocols = {"a"}, .client_roots = test_roots()});
    const auto client = trusting_client({.protocols = {"a"}, .newest = version, .identity = identity("client")});
    EXPECT_FALSE(resumes(client, server));
    for (int again = 0; again < 3; ++again) {
      const auto [near, far] = converse(client, server);
      ASSERT_EQ(peer_name(near), "localhost");
      ASSERT_EQ(peer_name(far), "billing");
      EXPECT_TRUE((*near)->is_resumed());
      EXPECT_EQ((*far)->server_name(), "localhost");
      EXPECT_EQ((*far)->protocol(), "a");
    }
    EXPECT_FALSE(resumes(client, server, "127.0.0.1"));
    EXPECT_FALSE(resumes(client, server_for("localhost")));
    EXPECT_TRUE(fails_with(converse(client, server, "other.test").first, Errc::permission_denied, "not for the name"));
  }
}

FIBER_TEST(Resumption, EitherSideCanTurnItOff) {
  for (const auto version : both_versions) {
    for (const bool by_client : {false, true}) {
      const auto server = server_for("localhost", {.session_lifetime = by_client ? 1h : 0h});
      const auto client = trusting_client({.newest = version, .session_lifetime = by_client ? 0h : 1h});
      for (int round = 0; round < 2; ++round) EXPECT_FALSE(resumes(client, server));
    }
  }
}

VIRTUAL_TIME_TEST(Resumption, TicketKeysRotate) {
  for (const auto version : both_versions) {
    const auto server = server_for("localhost", {.session_lifetime = 10s});
    const auto early = trusting_client({.newest = version});
    const auto late = trusting_client({.newest = version});
    const auto lapsed = trusting_client({.newest = version});
    EXPECT_FALSE(resumes(early, server) || resumes(lapsed, server));
    must(sleep(15s));
    EXPECT_FALSE(resumes(late, server));
    EXPECT_TRUE(resumes(early, server)) << "under the previous key";
    must(sleep(6s));
    EXPECT_FALSE(resumes(lapsed, server)) << "under a key that is gone";
    EXPECT_TRUE(resumes(late, server));
  }
}

FIBER_TEST(Resumption, AServerTakesNoTicketUnderAnotherName) {
  for (const auto version : both_versions) {
    const tls::Server server = server_for("localhost", {.newest = version});
    RawPeer client;
    tls::detail::Owned<SSL_SESSION> session;
    const auto is_resumed_as = [&](const char* name) {
      const auto [near, far] = client.dial(server, [&](SSL* ssl) {
        SSL_set_tlsext_host_name(ssl, name);
        SSL_set_session(ssl, session.get());
      });
      must(far.value()->write_all("!"));
      read_text(*near.value(), 1);
      session.reset(SSL_SESSION_dup(SSL_get_session(client.ssl())));
      return (*far)->is_resumed();
    };
    EXPECT_FALSE(is_resumed_as("one.test"));
    EXPECT_TRUE(is_resumed_as("one.test"));
    EXPECT_FALSE(is_resumed_as("two.test"));
  }
}

// As the named identity, but its certificate runs out at `end`.
tls::Identity identity_until(const std::string& name, std::time_t end) {
  using tls::detail::Access;
  const tls::Identity own = identity(name);
  const tls::Identity issuer = identity("intermediate");
  X509* certificate = Access::inside(own).certificate();
  ASN1_TIME* time = ASN1_TIME_set(nullptr, end);
  X509_set1_notAfter(certificate, time);
  ASN1_TIME_free(time);
  EXPECT_GT(X509_sign(certificate, Access::inside(issuer).key.get(), EVP_sha256()), 0);
  return own;
}

FIBER_TEST(Resumption, EndsWithEitherCertificate) {
  // Certificates follow the calendar, which no simulation moves. A slow machine needs longer ones.
  for (std::time_t length = 2;; length *= 2) {
    const std::time_t end = std::time(nullptr) + length;
    const auto server = server_for("localhost", {.client_roots = test_roots()});
    const auto brief_server = must(tls::Server::make({identity_until("localhost", end)}));
    const auto brief_client = trusting_client({.identity = identity_until("client", end)});
    const auto client = trusting_client();
    const auto is_resumed = [](const Ends& ends) { return ends.first && (*ends.first)->is_resumed(); };
    bool were_resumed = false;
    for (int round = 0; round < 2; ++round) {
      were_resumed = is_resumed(converse(client, brief_server));
      were_resumed = is_resumed(converse(brief_client, server)) && were_resumed;
    }
    if (!were_resumed && std::time(nullptr) >= end - 1) continue;
    ASSERT_TRUE(were_resumed);
    while (std::time(nullptr) <= end) must(sleep(100ms));
    EXPECT_TRUE(fails_with(converse(client, brief_server).first, Errc::permission_denied, "has expired"));
    EXPECT_TRUE(fails_with(converse(brief_client, server).second, Errc::permission_denied, "has expired"));
    return;
  }
}

FIBER_TEST(Handshake, AServerChangesItsIdentityWhileItServes) {
  const tls::Server server = server_for("localhost");
  const tls::Client client = trusting_client();
  const auto [near, far] = converse(client, server);
  EXPECT_TRUE(fails_with(server.set_identities({identity("weak")}), Errc::invalid_argument));
  EXPECT_EQ(peer_name(converse(client, server).first), "localhost");

  Group group;
  for (int index = 0; index < 10; ++index) {
    must(group.spawn([&] { return converse(client, server).first; }));
    must(group.spawn([copy = server] { return copy.set_identities({identity("rsa")}); }));
  }
  must(group.join());
  EXPECT_EQ(peer_name(converse(client, server).first), "rsa");
  must(near.value()->write_all("still"));
  EXPECT_EQ(read_text(*far.value(), 5), "still");
}

FIBER_TEST(Handshake, ManyShareOneClientAndServerOrMakeTheirOwn) {
  const tls::Client client = trusting_client();
  const tls::Server server = server_for("rsa", {.timeout = 100s});
  Group group;
  for (int index = 0; index < 20; ++index) {
    must(group.spawn([&] { return converse(client, server).first; }));
    must(group.spawn([&] { return converse(trusting_client(), server).first; }));
  }
  must(group.join());
}

std::string client_hello() {
  auto [near, far] = memory_stream_pair();
  const auto client = must(spawn([&] { return trusting_client()(std::move(near), "localhost"); }));
  return must(read_some(*far));
}

FIBER_TEST_WITH(one_thread, Admission, AnEstablishedConnectionRunsBetweenHandshakes) {
  const tls::Server server = server_for("localhost", {.timeout = 100s});
  const StreamPair established = secure_pair(tls::Version::tls_1_3);
  const std::string hello = client_hello();
  std::vector<std::unique_ptr<Stream>> crowd;
  Group group;
  for (int index = 0; index < 40; ++index) {
    auto [near, far] = memory_stream_pair();
    must(near->write_all(hello));
    crowd.push_back(std::move(near));
    must(group.spawn([&server, stream = std::move(far)]() mutable { static_cast<void>(server(std::move(stream))); }));
  }
  const auto answered = [&] {
    return std::ranges::count_if(crowd, [](const auto& each) { return must(each->wait_readable(Time())); });
  };
  for (std::ptrdiff_t before = 0; before < std::ssize(crowd);) {
    must(sleep(1ns));  // It then stands in line as if its socket had woken it.
    must(established.first->write_all("x"));
    EXPECT_EQ(read_text(*established.second, 1), "x");
    const std::ptrdiff_t now = answered();
    ASSERT_LE(now - std::exchange(before, now), 3);
  }
}

VIRTUAL_TIME_TEST(Admission, StalledClientsGiveUpTheirPlaces) {
  const tls::Server server = server_for("localhost", {.max_handshakes = 2});
  const auto stall = [&](const std::string& bytes) {
    auto [near, far] = memory_stream_pair();
    must(near->write_all(bytes));
    auto accepting = must(spawn([&server, stream = std::move(far)]() mutable { return server(std::move(stream)); }));
    must(sleep(1ms));
    return std::pair(std::move(near), std::move(accepting));
  };
  const Deadline patience = tls::detail::Admission::grace_period;
  auto silent = stall("");
  auto first = stall(client_hello());
  EXPECT_TRUE(shake_hands(trusting_client(), server).first);
  auto second = stall("\x16");
  EXPECT_FALSE(patience.has_passed());

  EXPECT_TRUE(shake_hands(trusting_client(), server).first);
  EXPECT_TRUE(patience.has_passed());
  EXPECT_TRUE(fails_with(first.second.join(), Errc::limit_reached, "`max_handshakes`"));
  EXPECT_TRUE(fails_with(second.second.join(), Errc::timed_out));
  EXPECT_TRUE(fails_with(silent.second.join(), Errc::timed_out));
}

VIRTUAL_TIME_TEST(Admission, ClientsOverTheLimitWaitTheirTurn) {
  const tls::Server server = server_for("localhost", {.max_handshakes = 2});
  const tls::Client client = trusting_client();
  Group group;
  for (int index = 0; index < 12; ++index) must(group.spawn([&] { return converse(client, server).first; }));
  must(group.join());
}

VIRTUAL_TIME_TEST(Admission, UnderOverloadHandshakesStillFinish) {
  // There is one place, and a handshake holds it for a round trip of 50 ms.
  const tls::Server server = server_for("localhost", {.timeout = 500ms, .session_lifetime = 0s, .max_handshakes = 1});
  const tls::Client client = trusting_client();
  int finished = 0;
  Group group;
  for (int index = 0; index < 120; ++index) {
    must(group.spawn([&] {
      auto [near, from_client] = memory_stream_pair();
      auto [to_server, far] = memory_stream_pair();
      const auto up = must(spawn([&, &in = from_client, &out = to_server] { return copy(*in, *out); }));
      const auto down = must(spawn([&, &in = to_server, &out = from_client]() -> Result<> {
        POLDER_TRY(in->wait_readable());
        POLDER_TRY(sleep(50ms));
        POLDER_TRY(copy(*in, *out));
        return out->close_write();
      }));
      finished += shake_hands(client, server, "localhost", {std::move(near), std::move(far)}).second ? 1 : 0;
    }));
    must(sleep(50'000us / 3));
  }
  must(group.join());
  EXPECT_GE(finished, 36);
}

TEST(Handshake, ASeedReplaysWithEcdsaOnBothSides) {
  const auto hash_of_run = [] {
    Simulation simulation({.faults = {.short_transfer = 0.3}, .stack_size = std::size_t{256} * 1024});
    must(simulation.run([] {
      TcpListener listener = must(listen("10.0.0.1:1"));
      const tls::Server server = server_for("localhost", {.client_roots = test_roots()});
      const tls::Client client = trusting_client({.identity = identity("client")});
      for (const bool is_resumed : {false, true}) {
        auto dialled = std::make_unique<TcpStream>(must(dial(listener.address())));
        StreamPair pair{std::move(dialled), must(listener.accept_stream())};
        const auto [near, far] = shake_hands(client, server, "localhost", std::move(pair));
        must(far.value()->write_all("!"));
        read_text(*near.value(), 1);
        EXPECT_EQ((*near)->is_resumed(), is_resumed);
      }
    }));
    return simulation.trace_hash();
  };
  const std::uint64_t first = hash_of_run();
  for (int round = 0; round < 8; ++round) EXPECT_EQ(hash_of_run(), first);
}

}  // namespace
}  // namespace polder::testing
