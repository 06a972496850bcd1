#include <sstream>
#include "tests/protocols/support.hpp"

namespace polder::testing {
namespace {

using http::Request;
using http::Response;

const std::string chunked = "Transfer-Encoding: chunked\r\n";

FIBER_TEST(HttpServer, AnswersPipelinedRequestsInOrderWithoutWaitingForLaterOnes) {
  Site site([](Request& request, Response& response) {
    return request.path() == "/poll" ? sleep(Deadline::never()) : response.send(request.path());
  });
  const auto stream = site.connect();
  must(stream->write_all(request_for("POST /a", "Content-Length: 2\r\n") + "xx\r\n" + request_for("GET /b") +
                         request_for("GET /poll")));
  EXPECT_TRUE(holds(read_through(*stream, "/b"), "Content-Length: 2\r\n\r\n/aHTTP/1.1 200 OK\r\n"));
}

VIRTUAL_TIME_TEST(HttpServer, RefusesAnOpenQuoteInAChunkHeaderWithoutWaitingForMore) {
  Site site(echo_body, {.body_timeout = 5s});
  for (const auto* body : {"5;a=\"x\r\n", "1\r\na\r\n05;a=\"x\r\n", "0;a=\"x\r\nA: b\r\n\r\n"}) {
    const auto stream = site.connect();
    must(stream->write_all(request_for("POST /", chunked) + body));
    EXPECT_EQ(status_of(read_through(*stream)), "400") << body;
  }
}

FIBER_TEST(HttpServer, ARefusalGivesItsOwnCauseAndNotTheHandlers) {
  Site site([](Request& request, Response&) -> Result<> {
    EXPECT_FALSE(request.read_body(1));
    return fail(Errc::io_error, "secret");
  });
  EXPECT_EQ(body_of(site.ask(request_for("POST /", "Content-Length: 2\r\n") + "ab")),
            "the body is larger than 1 bytes\n");
  EXPECT_TRUE(holds(site.ask(request_for("POST /", chunked) + "x\r\n"), "the chunked body is malformed"));
}

FIBER_TEST(HttpServer, ReadsRequestsThatComeAByteAtATime) {
  auto [near, far] = memory_stream_pair(1);
  const auto server = must(spawn([&] { return http::serve_connection(std::move(far), echo_body); }));
  must(near->write_all(request_for("POST /", chunked) +
                       "2;a=\"b\"\r\nab\r\nA\r\n0123456789\r\n0\r\nTrailer: x\r\n\r\n"));
  EXPECT_TRUE(holds(read_through(*near), "Content-Length: 12\r\n"));
  EXPECT_EQ(read_text(*near, 12), "ab0123456789");
  must(near->write_all(request_for("POST /", chunked) + "0\r\n\r\n"));
  EXPECT_TRUE(holds(read_through(*near), "Content-Length: 0\r\n"));
}

FIBER_TEST(HttpServer, RefusesWhatIsMalformedOrAmbiguousAndReadsNoFurther) {
  const std::string post = "POST /";
  const std::vector<std::pair<std::string, std::string>> cases{
      {"400", request_for(post, "Content-Length: 5\r\n" + chunked) + "0\r\n\r\n"},
      {"400", request_for(post, chunked + "Content-Length: 5\r\n") + "0\r\n\r\n"},
      {"400", request_for(post, "Transfer-Encoding: gzip\r\nContent-Length: 0\r\n")},
      {"400", request_for(post, "Content-Length: 1\r\nContent-Length: 2\r\n") + "ab"},
      {"400", request_for(post, "Content-Length: +1\r\n") + "a"},
      {"400", request_for(post, "Content-Length: 99999999999999999999\r\n")},
      {"400", request_for(post, "Transfer-Encoding: gzip\r\n")},
      {"400", request_for(post, "Transfer-Encoding: chunked, chunked\r\n") + "0\r\n\r\n"},
      {"501", request_for(post, "Transfer-Encoding: gzip, chunked\r\n") + "0\r\n\r\n"},
      {"501", request_for(post, "Transfer-Encoding: gzip\r\n" + chunked) + "0\r\n\r\n"},
      {"400", "POST / HTTP/1.0\r\n" + chunked + "\r\n0\r\n\r\n"},
      {"400", request_for(post, chunked) + "x\r\n"},
      {"400", request_for(post, chunked) + "1\r\nabc\r\n0\r\n\r\n"},
      {"400", request_for(post, chunked) + "1\na\r\n0\r\n\r\n"},
      {"400", request_for(post, chunked) + "1;a=\"\n\"\r\na\r\n0\r\n\r\n"},
      {"400", request_for(post, chunked) + "10000000000000000\r\n"},
      {"431", request_for(post, chunked) + "1;" + std::string(200'000, 'a')},
      {"400", request_for("GET /", "Name : value\r\n")},
      {"400", request_for("GET /", "Name: one\r\n two\r\n")},
      {"400", request_for("GET /", "Name: one\rtwo\r\n")},
      {"400", request_for("GET /", "Host: second\r\n")},
      {"400", "GET / HTTP/1.1\r\nHost: a/b\r\n\r\n"},
      {"400", "GET / HTTP/1.1\r\n\r\n"},
      {"400", "GET / HTTP/1.1\r\nHost:\r\n\r\n"},
      {"400", "GET / HTTP/1.1\r\nHost: a:b:c\r\n\r\n"},
      {"400", "GET / HTTP/1.1\r\nHost: a:99999x\r\n\r\n"},
      {"400", "GET / HTTP/1.1\r\nHost: [[\r\n\r\n"},
      {"400", "GET / HTTP/1.1\r\nHost: %zz\r\n\r\n"},
      {"400", request_for("GET http://me@site/")},
      {"400", request_for("GET ws://site/")},
      {"421", request_for("GET https://site/")},
      {"400", request_for(post, chunked) + "0\r\nA : b\r\n\r\n"},
      {"400", request_for(post, chunked) + "1 \r\na\r\n0\r\n\r\n"},
      {"431", request_for(post, chunked) + "0\r\nA: " + std::string(70'000, 'a')},
      {"400", "GET / HTTP/1.1\nHost: site\n\n"},
      {"400", "\x16\x03\x01"},
      {"400", request_for("GET /a b")},
      {"400", request_for("GET nowhere")},
      {"400", request_for("GET /%zz")},
      {"400", request_for("GET /%00")},
      {"400", request_for(std::string("GET /a") + '\0')},
      {"501", request_for("CONNECT site:443")},
      {"505", "GET / HTTP/2.0\r\nHost: site\r\n\r\n"},
      {"417", request_for("GET /", "Expect: miracles\r\n")},
      {"414", request_for("GET /" + std::string(70'000, 'a'))},
      {"413", request_for(post, "Content-Length: 8388609\r\nExpect: 100-continue\r\n")},
  };
  Site site(echo_body);
  for (const auto& [status, request] : cases) {
    const std::string answer = site.ask(request + request_for("GET /"));
    EXPECT_EQ(status_of(answer), status) << request.substr(0, 200);
    EXPECT_TRUE(holds(answer, "Connection: close\r\n"));
    EXPECT_FALSE(answer.contains("200 OK")) << request.substr(0, 200);
  }
}

FIBER_TEST(HttpServer, TakesWhatTheRfcsAllow) {
  Site site([](Request& request, Response& response) { return response.send(request.target()); });
  for (const std::string host : {"a+b", "a:", "%41", "[::1]:80", "a_b.:65535"}) {
    EXPECT_EQ(status_of(site.ask("GET / HTTP/1.1\r\nHost: " + host + "\r\n\r\n")), "200") << host;
  }
  EXPECT_EQ(status_of(site.ask("\r\nOWN-METHOD / HTTP/1.2\r\nHost: a\r\n\r\n")), "200");
  EXPECT_EQ(body_of(site.ask(request_for("GET HTTP://site/a/../{b}"))), "/a/../{b}");
  for (const std::string field : {"Connection: keep-alive, close", "Proxy-Connection: keep-alive"}) {
    EXPECT_EQ(body_of(site.ask("GET /1 HTTP/1.0\r\n" + field + "\r\n\r\nGET /2 HTTP/1.0\r\n\r\n")), "/1") << field;
  }
}

FIBER_TEST(HttpServer, KeepsToTheRulesOf205And101And426) {
  Site site([](Request& request, Response& response) -> Result<> {
    if (request.path() == "/205") return response.send_status(205);
    POLDER_TRY(response.switch_protocol("mine"));
    return {};
  });
  EXPECT_TRUE(site.ask(request_for("GET /205")).ends_with("Content-Length: 0\r\n\r\n"));
  EXPECT_EQ(status_of(site.ask(request_for("GET /", "Connection: upgrade\r\nUpgrade: other, Mine\r\n"))), "101");
  for (const auto* headers : {"", "Upgrade: mine\r\n", "Connection: upgrade\r\nUpgrade: other\r\n"}) {
    const std::string answer = site.ask(request_for("GET /", headers));
    EXPECT_EQ(status_of(answer), "426");
    EXPECT_TRUE(holds(answer, "Upgrade: mine\r\n"));
    EXPECT_TRUE(holds(answer, "Connection: Upgrade\r\nConnection: close\r\n"));
  }
}

FIBER_TEST(HttpServer, SizeLimitsAreExact) {
  Site site(echo_body, {.max_body_size = 4});
  const std::size_t room = 65536 - request_for("GET /", "A: \r\n").size();
  EXPECT_EQ(status_of(site.ask(request_for("GET /", "A: " + std::string(room, 'a') + "\r\n"))), "200");
  EXPECT_EQ(status_of(site.ask(request_for("GET /", "A: " + std::string(room + 1, 'a') + "\r\n"))), "431");
  EXPECT_EQ(body_of(site.ask(request_for("POST /", chunked) + "4\r\nabcd\r\n0\r\n\r\n")), "abcd");
  EXPECT_EQ(status_of(site.ask(request_for("POST /", chunked) + "5\r\nabcde\r\n0\r\n\r\n")), "413");
  EXPECT_EQ(status_of(site.ask(request_for("POST /", "Content-Length: 3\r\n") + "ab")), "400");
}

VIRTUAL_TIME_TEST(HttpServer, TimesOutSlowHeadsSlowBodiesAndIdleConnections) {
  const auto answer_to = [](const std::string& start, http::ServerOptions options) {
    Site site(echo_body, std::move(options));
    const auto stream = site.connect();
    must(stream->write_all(start));
    return read_to_end(*stream);
  };
  EXPECT_EQ(status_of(answer_to("GET / HT", {.header_timeout = 5ms})), "408");
  EXPECT_EQ(status_of(answer_to(request_for("POST /", "Content-Length: 2\r\n") + "a", {.body_timeout = 5ms})), "408");
  EXPECT_TRUE(answer_to(request_for("GET /"), {.idle_timeout = 5ms}).ends_with("Content-Length: 0\r\n\r\n"));
  EXPECT_EQ(answer_to("", {.header_timeout = 5ms}), "");
}

VIRTUAL_TIME_TEST(HttpServer, DrippingABodyEarnsNoMoreTime) {
  Site site(echo_body, {.body_timeout = 50ms});
  const auto stream = site.connect();
  must(stream->write_all(request_for("POST /", "Content-Length: 4000\r\n")));
  const auto dripper = must(spawn([&] {
    while (stream->write_all("x") && sleep(1ms)) {
    }
  }));
  EXPECT_EQ(status_of(read_through(*stream)), "408");
}

VIRTUAL_TIME_TEST(HttpServer, DropsAClientThatDoesNotRead) {
  Channel<Errc> outcome(1);
  Site site([&](Request&, Response& response) { return outcome.send(response.send(pattern(1 << 20)).error().code()); },
            {.write_timeout = 10ms});
  const auto stream = site.connect();
  must(stream->write_all(request_for("GET /")));
  EXPECT_EQ(must(outcome.receive()), Errc::timed_out);
  EXPECT_LT(read_to_end(*stream).size(), 1U << 20U);
}

FIBER_TEST(HttpServer, InvitesABodyOnlyWhenTheHandlerReadsIt) {
  const std::string head = request_for("POST /", "Expect: 100-Continue\r\nContent-Length: 2\r\n");
  Site reading(echo_body);
  const auto stream = reading.connect();
  must(stream->write_all(head));
  EXPECT_EQ(read_through(*stream), "HTTP/1.1 100 Continue\r\n\r\n");
  must(write_and_end(*stream, "ab"));
  EXPECT_EQ(body_of(read_to_end(*stream)), "ab");

  const std::string answer = Site(hello).ask(head);
  EXPECT_EQ(status_of(answer), "200");
  EXPECT_TRUE(holds(answer, "Connection: close"));
}

FIBER_TEST(HttpServer, FramesAStreamForEachKindOfRequest) {
  Site site([](Request& request, Response& response) -> Result<> {
    if (request.path() == "/sized") POLDER_TRY(response.headers().set("content-length", "5"));
    if (request.path() == "/none") response.set_status(204);
    for (const auto* piece : {"ab", "", "cde"}) POLDER_TRY(response.write(piece));
    return {};
  });
  EXPECT_EQ(body_of(site.ask(request_for("GET /"))), "2\r\nab\r\n3\r\ncde\r\n0\r\n\r\n");
  EXPECT_EQ(body_of(site.ask(request_for("GET /sized"))), "abcde");
  EXPECT_EQ(body_of(site.ask("GET / HTTP/1.0\r\nConnection: keep-alive\r\n\r\nGET / HTTP/1.0\r\n\r\n")), "abcde");
  EXPECT_TRUE(holds(site.ask("GET /sized HTTP/1.0\r\nConnection: keep-alive\r\n\r\n"), "Connection: keep-alive"));
  EXPECT_TRUE(site.ask(request_for("HEAD /sized")).ends_with("Content-Length: 5\r\n\r\n"));
  EXPECT_TRUE(site.ask(request_for("HEAD /")).ends_with("chunked\r\n\r\n"));
  EXPECT_TRUE(site.ask(request_for("GET /none")).ends_with("GMT\r\n\r\n"));
}

FIBER_TEST(HttpServer, EndsAnEndlessStreamThatHasNoBodyToGoInto) {
  Site site([](Request& request, Response& response) -> Result<> {
    if (request.path() == "/next") return response.send("next");
    if (request.path() == "/none") response.set_status(204);
    for (int round = 0; round < 100'000; ++round) POLDER_TRY(response.write("chunk"));
    ADD_FAILURE() << "no write failed";
    return {};
  });
  for (const auto* line : {"HEAD /", "GET /none"}) {
    const std::string rest = body_of(site.ask(request_for(line) + request_for("GET /next")));
    EXPECT_TRUE(rest.starts_with("HTTP/1.1 200 OK") && rest.ends_with("next")) << rest;
  }
}

FIBER_TEST(HttpServer, ALargeBodyThatIsLeftOutIsNoFailure) {
  Site site([](Request&, Response& response) {
    must(response.send(pattern(100'000)));
    return Result<>();
  });
  EXPECT_TRUE(site.ask(request_for("HEAD /")).ends_with("Content-Length: 100000\r\n\r\n"));
}

FIBER_TEST(HttpServer, AFailingHandlerGives500AndHarmsNoOtherRequest) {
  std::string log;
  const auto handler = [](Request& request, Response& response) -> Result<> {
    if (request.path() == "/fine") return response.send("fine");
    POLDER_TRY(response.headers().set("Set-Cookie", "secret"));
    if (request.path() == "/short") POLDER_TRY(response.headers().set("Content-Length", "100"));
    POLDER_TRY(response.write("secret"));
    if (request.path() == "/short") return {};
    if (request.path() == "/late") POLDER_TRY(response.flush());
#ifdef __cpp_exceptions
    if (request.path() == "/throws") throw std::runtime_error("secret");
#endif
    return fail(Errc::io_error, "secret");
  };
  Site site(handler, {.on_error = [&](const Error& error) { log += error.message() + "\n"; }});
  for (const std::string path : {"/fails", "/throws", "/short"}) {
    const std::string answer =
        site.ask(request_for("GET /fine") + request_for("GET " + path) + request_for("GET /fine"));
    EXPECT_TRUE(holds(answer, "fineHTTP/1.1 500 "));
    EXPECT_TRUE(answer.ends_with("fine") && !answer.contains("secret")) << answer;
  }
  EXPECT_TRUE(holds(log, "GET /fails: secret\n"));
  // Too late for a status: the missing last chunk tells the client.
  EXPECT_EQ(body_of(site.ask(request_for("GET /late") + request_for("GET /fine"))), "6\r\nsecret\r\n");
}

FIBER_TEST(HttpServer, UsersTextCannotAddALine) {
  http::Headers headers;
  for (const auto* value : {"a\r\nb: c", "a\nb", "a\rb"})
    EXPECT_TRUE(fails_with(headers.add("A", value), Errc::invalid_argument));
  for (const auto* name : {"", "A: b", "A\r\n"})
    EXPECT_TRUE(fails_with(headers.set(name, "c"), Errc::invalid_argument));
  EXPECT_EQ(headers.size(), 0U);

  const auto handler = [](Request& request, Response& response) {
    const std::string text = *request.query("text");
    return request.path() == "/go" ? response.redirect(text) : response.send("", text);
  };
  Site site(handler, {.on_error = [](const Error&) {}});
  for (const std::string path : {"/go", "/type"}) {
    EXPECT_EQ(status_of(site.ask(request_for("GET " + path + "?text=a%0D%0AEvil:+1"))), "500");
  }
}

TEST(HttpHeaders, IterateInOrder) {
  static_assert(std::ranges::forward_range<http::Headers>);
  http::Headers headers;
  must(headers.add("B", "1"));
  must(headers.add("A", "2"));
  std::ostringstream out;
  for (const auto [name, value] : headers) out << name << value << ' ';
  out << http::Version::http_1_1 << ' ' << must(http::Url::parse("http://me:secret@host/a"));
  EXPECT_EQ(out.str(), "B1 A2 HTTP/1.1 http://host/a");
}

TEST(HttpHeaders, KeepOrderAndIgnoreCase) {
  http::Headers headers;
  must(headers.add("Accept", " a, B "));
  must(headers.add("Other", std::string(100, 'x')));
  must(headers.add("ACCEPT", "c"));
  EXPECT_EQ(headers.get_all("accept"), (std::vector<std::string_view>{"a, B", "c"}));
  EXPECT_TRUE(headers.has_token("accept", "b") && headers.has_token("accept", "C") &&
              !headers.has_token("accept", "d"));
  for (int round = 0; round < 5; ++round) must(headers.set("accept", *headers.get("other")));
  headers.remove("OTHER");
  ASSERT_EQ(headers.size(), 1U);
  EXPECT_EQ(headers[0].value, std::string(100, 'x'));
}

FIBER_TEST(HttpServer, SendsEachEventAtOnce) {
  Semaphore seen;
  Site site([&](Request&, Response& response) -> Result<> {
    POLDER_TRY_ASSIGN(auto events, http::EventStream::start(response));
    EXPECT_TRUE(fails_with(events.send({.data = "", .name = "a\nid: 1"}), Errc::invalid_argument));
    for (;;) {
      POLDER_TRY(events.send({.data = "one\r\n\rtwo\n", .name = "news", .id = "7"}));
      POLDER_TRY(seen.acquire());
    }
  });
  const auto stream = site.connect();
  must(stream->write_all(request_for("HEAD /") + request_for("GET /")));
  for (int head = 0; head < 2; ++head) EXPECT_TRUE(holds(read_through(*stream), "Content-Type: text/event-stream\r\n"));
  EXPECT_EQ(read_through(*stream, "\n\n"), "35\r\nevent: news\nid: 7\ndata: one\ndata: \ndata: two\ndata: \n\n");
}

FIBER_TEST(HttpServer, AnEventCanResetTheIdAndSetTheRetry) {
  Site site([](Request&, Response& response) {
    return must(http::EventStream::start(response)).send({.data = "x", .resets_id = true, .retry = 1500ms});
  });
  EXPECT_EQ(must(text_of(site.client().get("http://a/"))), "id: \nretry: 1500\ndata: x\n\n");
}

FIBER_TEST(HttpRouter, BacksOutOfABranchThatLeadsNowhere) {
  const auto describe = [](Request& request, Response& response) {
    return response.send(
        std::string(request.route()).append(" ").append(request.parameter("x")).append(request.parameter("y")));
  };
  http::Router router;
  for (const auto* pattern : {"/a/b/c", "/a/{x}/d", "/{y}/b/e", "/{x...}"}) must(router.get(pattern, describe));
  must(router.post("/a/b/e", describe));
  Site site(router);
  EXPECT_EQ(body_of(site.ask(request_for("GET /a/b/d"))), "/a/{x}/d b");
  EXPECT_EQ(body_of(site.ask(request_for("GET /a/b/e"))), "/{y}/b/e a");
  EXPECT_EQ(body_of(site.ask(request_for("GET /a/b/f"))), "/{x...} a/b/f");
}

FIBER_TEST(HttpRouter, PicksTheMostSpecificRouteInsideItsMiddleware) {
  const auto named = [](const std::string& name) {
    return [name](Request& request, Response& response) {
      return response.send(name + "|" + std::string(request.parameter("id")) + "|" + request.query("q").value_or("-"));
    };
  };
  http::Router router;
  must(router.get("/users/{id...}", named("rest")));
  must(router.get("/users/{id}", named("one")));
  must(router.get("/users/me", named("me")));
  must(router.add("DELETE", "/users/{id}", named("delete")));
  must(router.add("", "/", named("home")));
  for (const std::string layer : {"outer", "inner"}) {
    router.use([layer](Request& request, Response& response, const http::Handler& next) -> Result<> {
      POLDER_TRY(response.headers().add("Via", layer));
      return request.query("deny") ? response.send_status(403) : next(request, response);
    });
  }
  EXPECT_TRUE(fails_with(router.get("/users/{name}", hello), Errc::already_exists, "/users/{name}"));
  for (const auto* pattern : {"users", "/{}", "/a{b}", "/{a...}/b"}) {
    EXPECT_TRUE(fails_with(router.get(pattern, hello), Errc::invalid_argument)) << pattern;
  }

  Site site(router);
  for (const auto& [line, body] :
       std::vector<std::pair<std::string, std::string>>{{"GET /users/%6De", "me||-"},
                                                        {"GET /users/a%2Fb?x&q=1+%2B%&q=2", "one|a/b|1 +%"},
                                                        {"GET /users/a%20/b/", "rest|a /b/|-"},
                                                        {"GET /users/", "rest||-"},
                                                        {"DELETE /users/me", "delete|me|-"},
                                                        {"PUT http://site?q", "home||"},
                                                        {"HEAD /users/me", ""},
                                                        {"GET /users", "Not Found\n"},
                                                        {"OPTIONS *", ""},
                                                        {"GET /?deny", "Forbidden\n"}}) {
    EXPECT_EQ(body_of(site.ask(request_for(line))), body) << line;
  }
  EXPECT_TRUE(holds(site.ask(request_for("PUT /users/7")),
                    "405 Method Not Allowed\r\nVia: outer\r\nVia: inner\r\nAllow: GET, HEAD, DELETE\r\n"));
}

FIBER_TEST(HttpServer, RefusesConnectionsPastItsLimitAndShutsDownGracefully) {
  if (!can_dial()) return;
  Semaphore started;
  Semaphore may_finish;
  const http::Handler handler = [&](Request& request, Response& response) -> Result<> {
    if (request.path() == "/slow") {
      started.release();
      POLDER_TRY(may_finish.acquire());
    }
    return response.send(request.peer()->host());
  };
  TcpListener listener = must(listen("127.0.0.1:0"));
  auto server = must(spawn([&] { return http::serve(listener, handler, {.max_connections = 2, .grace = 1h}); }));
  const auto send = [&](std::string_view line) {
    TcpStream stream = connect_to(listener);
    must(stream.write_all(request_for(line)));
    return stream;
  };
  TcpStream idle = send("GET /");
  read_through(idle, "127.0.0.1");
  TcpStream busy = send("GET /slow");
  must(started.acquire());
  TcpStream surplus = send("GET /");
  EXPECT_EQ(status_of(read_to_end(surplus)), "503");
  surplus.close();

  listener.close();
  EXPECT_EQ(read_to_end(idle), "");
  EXPECT_FALSE(server.is_done());
  may_finish.release();
  const std::string answer = read_to_end(busy);
  EXPECT_EQ(body_of(answer), "127.0.0.1");
  EXPECT_TRUE(holds(answer, "Connection: close"));
  busy.close();
  must(server.join());
}

VIRTUAL_TIME_TEST(HttpServer, RunsEachConnectionInOneFiberWithTheGivenOptions) {
  const auto stall = [](std::unique_ptr<Stream>) { return fail(sleep(Deadline::never()).error()); };
  TcpListener listener = must(listen("10.0.0.1:1"));
  const auto server = spawn_parked(
      [&] { return http::serve(listener, hello, {.secure = stall, .max_connections = 1, .fiber = {.name = "mine"}}); });
  const std::size_t before = list_fibers().size();
  const TcpStream admitted = must(dial(listener.address()));
  const TcpStream refused = must(dial(listener.address()));
  must(sleep(1s));
  EXPECT_EQ(std::ranges::count(list_fibers(), "mine", &FiberInfo::name), 2);
  EXPECT_EQ(list_fibers().size(), before + 2);
}

VIRTUAL_TIME_TEST(HttpServer, AConnectionFreesItsPlaceHoweverItEnds) {
  int attempts = 0;
  const auto secure = [&](std::unique_ptr<Stream> stream) -> Result<std::unique_ptr<Stream>> {
    if (++attempts > 2) return stream;
#ifdef __cpp_exceptions
    if (attempts == 1) throw std::runtime_error("thrown");
#endif
    return fail(Errc::io_error);
  };
  const auto on_error = [](const Error& error) { EXPECT_EQ(error.code(), Errc::exception); };
  for (const std::size_t limit : {std::size_t{1}, std::size_t{SIZE_MAX}}) {
    attempts = 0;
    TcpListener listener = must(listen("10.0.0.1:1"));
    const auto server = must(spawn([&] {
      return http::serve(listener, hello, {.secure = secure, .max_connections = limit, .on_error = on_error});
    }));
    for (const std::string status : {"", "", "200", "200"}) {
      TcpStream client = must(dial(listener.address()));
      if (!status.empty()) must(write_and_end(client, request_for("GET /")));
      EXPECT_EQ(status_of(read_to_end(client)), status);
    }
  }
}

FIBER_TEST(HttpServer, ChunkExtensionsHaveALimitInAll) {
  const auto status_for = [](std::size_t data_size) {
    std::string request = request_for("POST /", chunked);
    const std::string size = data_size == 1 ? "1" : "100";
    for (int count = 0; count < 1000; ++count)
      request += size + ";" + std::string(100, 'a') + "\r\n" + pattern(data_size) + "\r\n";
    return status_of(Site(echo_body).ask(request + "0\r\n\r\n"));
  };
  EXPECT_EQ(status_for(1), "431");
  EXPECT_EQ(status_for(256), "200");
}

}  // namespace
}  // namespace polder::testing
