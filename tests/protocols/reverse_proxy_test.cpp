#include <polder/websocket.hpp>

#include "tests/protocols/http2_frames.hpp"

namespace polder::testing {
namespace {

using http::Request;
using http::Response;

Site proxy_to(http::ClientOptions upstream, std::string_view url = "http://back", http::ProxyOptions options = {}) {
  options.client = std::move(upstream);
  return Site(must(http::reverse_proxy(url, std::move(options))), {.on_error = ignore_error});
}

FIBER_TEST(ReverseProxy, PassesAllButWhatBelongsToOneHop) {
  std::string seen;
  Puppet back([&](Stream& stream, int) {
    seen = read_through(stream);
    must(stream.write_all(
        "HTTP/1.1 418 Tea\r\nConnection: Own, close\r\nOwn: 1\r\nKeep-Alive: 5\r\nSet-Cookie: a\r\nSet-Cookie: b\r\n"
        "Date: then\r\nContent-Encoding: gzip\r\nLocation: http://back/c\r\nContent-Length: 2\r\n\r\nok"));
  });
  Site front = proxy_to(back.dialling());
  const std::string answer = front.ask(request_for("GET /a/../%2e/{b}//?c=%zz|",
                                                   "Connection: Secret\r\nsecret: 1\r\nProxy-Authorization: "
                                                   "x\r\nX_Forwarded_For: lie\r\nForwarded: for=lie\r\nKept: 1\r\n"));
  EXPECT_EQ(seen,
            "GET /a/../%2e/{b}//?c=%zz| HTTP/1.1\r\nHost: back\r\nKept: 1\r\nForwarded: "
            "for=unknown;host=\"site\";proto=http\r\n"
            "X-Forwarded-For: unknown\r\nX-Forwarded-Host: site\r\nX-Forwarded-Proto: http\r\n\r\n");
  EXPECT_TRUE(answer.ends_with(
      " 418 \r\nSet-Cookie: a\r\nSet-Cookie: b\r\nDate: then\r\nContent-Encoding: gzip\r\nLocation: /c\r\n"
      "Content-Length: 2\r\n\r\nok"))
      << answer;
}

FIBER_TEST(ReverseProxy, MovesPathsBetweenPrefixesAndKeepsThemInside) {
  Site back([](Request& request, Response& response) {
    if (request.query("go")) return response.redirect("/v1/there");
    return response.send(std::string(request.target())
                             .append(" ")
                             .append(*request.headers().get("Host"))
                             .append(" ")
                             .append(*request.headers().get("X-Forwarded-For")));
  });
  Site front = proxy_to(back.dialling(), "http://back/v1/",
                        {.strip_prefix = "/api/", .keeps_host = true, .trusts_forwarded = true});
  EXPECT_EQ(body_of(front.ask(request_for("GET /api/a%2Fb", "X-Forwarded-For: 10.0.0.1\r\n"))),
            "/v1/a%2Fb site 10.0.0.1, unknown");
  EXPECT_EQ(body_of(front.ask(request_for("GET /apiary"))), "/v1/apiary site unknown");
  EXPECT_TRUE(holds(front.ask(request_for("GET /api?go")), "Location: /api/there\r\n"));
  for (const std::string path :
       {"/api/../x", "/api/%2e%2E/x", "/api/..%2Fx", "/api/..;/x", "/api/..%3F", "/api/..%23"}) {
    EXPECT_EQ(status_of(front.ask(request_for("GET " + path))), "400") << path;
  }
}

EACH_VERSION_TEST(ReverseProxy, StreamsBothWaysWithoutDelayAndPassesTrailers) {
  Site back([](Request& request, Response& response) -> Result<> {
    POLDER_TRY(copy(request, response));
    return response.trailers().set("Sum", request.trailers().get("Sum").value_or("none"));
  });
  for (const auto upstream_version : {http::Version::http_1_1, http::Version::http_2}) {
    Site front = proxy_to(back.dialling({.version = upstream_version}));
    auto [near, far] = memory_stream_pair();
    must(near->write_all("a"));
    http::Reply reply = must(front.client({.version = version})
                                 .send({.method = "PUT",
                                        .url = "http://a/",
                                        .body_source = [&far](std::span<std::byte> into) { return far->read(into); },
                                        .trailers = [] { return fields({{"Sum", "7"}}); }}));
    for (std::array<std::byte, 1> letter{}; as_text(letter) != "e"; must(near->write_all(letter))) {
      must(reply.read_exactly(letter));
      letter[0] = static_cast<std::byte>(std::to_integer<int>(letter[0]) + 1);
    }
    const std::string bulk = pattern(3 << 20);
    const auto writer = must(spawn([&] { return write_and_end(*near, bulk); }));
    EXPECT_TRUE(must(reply.read_body()) == "e" + bulk);
    EXPECT_EQ(reply.trailers().get("Sum"), "7");
  }
}

// gRPC takes a status from the head only if that ends the stream.
FIBER_TEST(ReverseProxy, KeepsAnAnswerInItsHeadWhileTheUploadGoesOn) {
  Site back([](Request&, Response& response) {
    must(response.headers().set("grpc-status", "8"));
    return response.write("");
  });
  Site front = proxy_to(back.dialling({.version = http_2}));
  for (int round = 0; round < 100; ++round) {
    const auto link = front.connect();
    must(link->write_all(preface + no_settings + post_on(1)));
    const auto uploader = must(spawn([&]() -> Result<> {
      for (int piece = 0; piece < 1000; ++piece) {
        POLDER_TRY(link->write_all(encoded({data_frame, 0, 1, "x"})));
        POLDER_TRY(yield());
      }
      return {};
    }));
    ASSERT_EQ(next_frame(*link, headers_frame).flags, 5U) << "END_HEADERS and END_STREAM, in round " << round;
  }
}

FIBER_TEST(ReverseProxy, DropsTheTrailersThatHaveNoPlace) {
  const std::string body = pattern(100'000);
  Site back([&](Request& request, Response& response) -> Result<> {
    POLDER_TRY(request.read_body());
    EXPECT_EQ(request.trailers().size(), 1U);
    POLDER_TRY(response.send(body));
    return response.trailers().set("Unannounced", "1");
  });
  Site front = proxy_to(back.dialling({.version = http::Version::http_2}));
  const auto trailers = [] { return fields({{"X-Forwarded-For", "lie"}, {"Host", "other"}, {"Sum", "7"}}); };
  EXPECT_TRUE(must(text_of(front.client().send(
                  {.method = "PUT", .url = "http://a/", .body = "a", .trailers = trailers}))) == body);
}

EACH_VERSION_IN_VIRTUAL_TIME(ReverseProxy, AnUpstreamsFailureShowsAsOne) {
  const auto outcome = [&](const std::string& answer, Duration then_waits = {}) {
    Puppet back([&](Stream& stream, int) {
      read_through(stream);
      must(stream.write_all(answer));
      static_cast<void>(sleep(then_waits));
    });
    Site front = proxy_to(back.dialling({.header_timeout = 1s, .body_timeout = 1s}));
    Result<http::Reply> reply = front.client({.version = version}).get("http://a/");
    return reply && reply->read_body() ? reply->status() : 0;
  };
  EXPECT_EQ(outcome(""), 502U);
  EXPECT_EQ(outcome("nonsense\r\n\r\n"), 502U);
  EXPECT_EQ(outcome("", 1h), 504U);
  EXPECT_EQ(outcome("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n"), 0U);
  EXPECT_EQ(outcome("HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\na", 1h), 0U);
  EXPECT_EQ(outcome("HTTP/1.0 200 OK\r\n\r\nwhole"), 200U);
  Site front = proxy_to({.dial = [](std::string_view) { return fail(Errc::connection_refused); }});
  EXPECT_EQ(must(front.client({.version = version}).get("http://a/")).status(), 502U);
}

EACH_VERSION_TEST(ReverseProxy, AClientsLeavingReachesTheUpstream) {
  Semaphore waits;
  Channel<bool> has_failed(1);
  Site back([&](Request& request, Response&) {
    waits.release();
    return has_failed.try_send(request.method() == "PUT" ? !request.read_body() : !sleep(Deadline::never()));
  });
  Site front = proxy_to(back.dialling({.version = version}));
  const http::Client client = front.client({.version = version});
  const auto stalls = [](std::span<std::byte>) { return fail(sleep(Deadline::never()).error()); };
  for (const http::ClientRequest& request :
       {http::ClientRequest{.url = "http://a/"}, {.method = "PUT", .url = "http://a/", .body_source = stalls}}) {
    auto caller = must(spawn([&] { return client.send(request); }));
    must(waits.acquire());
    caller.cancel();
    EXPECT_TRUE(must(has_failed.receive()));
  }
}

FIBER_TEST(ReverseProxy, TunnelsAWebSocket) {
  Site back(websocket::handler(
      [](Request&, websocket::Socket& socket) -> Result<> {
        POLDER_TRY(socket.send("first"));
        POLDER_TRY_ASSIGN(const auto message, socket.receive());
        return socket.send(message->data, message->kind);
      },
      {.protocols = {"chat"}}));
  Site front = proxy_to(back.dialling());
  websocket::Socket socket =
      must(websocket::connect(front.client(), "ws://a/", {.protocols = {"chat"}}, fields({{"Origin", "http://a"}})));
  EXPECT_EQ(socket.protocol(), "chat");
  EXPECT_EQ(must(socket.receive())->data, "first");
  must(socket.send(pattern(300'000), websocket::Kind::binary));
  EXPECT_TRUE(must(socket.receive())->data == pattern(300'000));
  EXPECT_FALSE(must(socket.receive()));
  EXPECT_EQ(socket.peer_closing()->code, 1000);
  EXPECT_TRUE(fails_with(websocket::connect(front.client(), "ws://a/", {}, fields({{"Origin", "http://evil"}})),
                         Errc::protocol_error, "403"));
}

FIBER_TEST(ReverseProxy, NeverReachesOutsideItsRoute) {
  Site back([](Request& request, Response& response) { return response.send(request.target()); });
  const http::Handler proxy = must(http::reverse_proxy("http://back", {.client = back.dialling()}));
  http::Router router;
  for (const auto* pattern : {"/users/{id}/profile", "/files/{path...}", "/{path...}"})
    must(router.get(pattern, proxy));
  Site front(router);
  for (const std::string id :
       {"..", ".", "%2e%2E", ".%2e", "%252e%252e", "..;a", ";a", "..%20", "a%2Fb", "a%252fb", "a\\b", "a%5Cb"})
    EXPECT_EQ(status_of(front.ask(request_for("GET /users/" + id + "/profile"))), "400") << id;
  for (const std::string path : {"/files/../a", "/files/a/..%2F..%2Fb", "/files/..\\a", "/a/../users/7", "/./users/7"})
    EXPECT_EQ(status_of(front.ask(request_for("GET " + path))), "400") << path;
  for (const std::string path : {"/users/a.b;c/profile?d=../e", "/files/a%2Fb//.../.c"})
    EXPECT_EQ(body_of(front.ask(request_for("GET " + path))), path);
}

FIBER_TEST(ReverseProxy, KnowsItsPrefixAndItsUpstreamHoweverTheyAreWritten) {
  Site back([](Request& request, Response& response) {
    return request.query("to") ? response.redirect(*request.query("to")) : response.send(request.target());
  });
  Site front = proxy_to(back.dialling(), "http://back/base", {.strip_prefix = "/api"});
  EXPECT_EQ(body_of(front.ask(request_for("GET /%61pi/%61"))), "/base/%61");
  const auto location_for = [](Site& proxy, const std::string& written) {
    const std::string url = "http://a/api?to=" + http::percent_encode(written);
    return std::string(*must(proxy.client().send({.url = url, .follows_redirects = false})).headers().get("Location"));
  };
  for (const auto& [written, seen] :
       std::vector<std::pair<std::string, std::string>>{{"http://back/base?x", "/api?x"},
                                                        {"http://back/base", "/api"},
                                                        {"HTTP://Back:80/base/a#b", "/api/a#b"},
                                                        {"//back/%62ase/", "/api/"},
                                                        {"/basement", "/basement"},
                                                        {"next", "next"},
                                                        {"http://back.test/base", "http://back.test/base"},
                                                        {"https://back/base", "https://back/base"}}) {
    EXPECT_EQ(location_for(front, written), seen);
  }
  Site whole = proxy_to(back.dialling());
  EXPECT_EQ(location_for(whole, "http://back?x"), "/?x");
  EXPECT_EQ(location_for(whole, "http://back//elsewhere"), "/.//elsewhere");
}

EACH_VERSION_IN_VIRTUAL_TIME(ReverseProxy, PassesEarlyHintsAndLeavesExpectationsToTheUpstream) {
  Site back([](Request& request, Response& response) -> Result<> {
    if (request.path() == "/refused") return response.send_status(403);
    POLDER_TRY(response.send_interim(103, fields({{"Link", "</a.css>"}})));
    return echo_body(request, response);
  });
  Site front = proxy_to(back.dialling({.version = version}));
  for (const std::string path : {"/taken", "/refused"}) {
    std::string seen;
    const auto source = [&, rest = source_of("body")](std::span<std::byte> into) mutable {
      seen += '.';
      return rest(into);
    };
    const auto note = [&](unsigned status, const http::Headers& headers) {
      seen.append(std::to_string(status)).append(headers.get("Link").value_or(""));
      return Result<>();
    };
    const Deadline no_waiting = 500ms;
    const std::string answer = must(text_of(front.client({.version = version})
                                                .send({.method = "PUT",
                                                       .url = "http://a" + path,
                                                       .headers = fields({{"Expect", "100-continue"}}),
                                                       .body_source = source,
                                                       .on_interim = note})));
    EXPECT_EQ(answer, path == "/taken" ? "body" : "Forbidden\n");
    EXPECT_EQ(seen, path == "/taken" ? "103</a.css>100.." : "");
    EXPECT_FALSE(no_waiting.has_passed());
  }
}

}  // namespace
}  // namespace polder::testing
