// What a handler and its middleware can count on, over either version.
#include "tests/protocols/support.hpp"

namespace polder::testing {
namespace {

using http::Request;
using http::Response;

EACH_VERSION_TEST(HttpExchange, OneFiberReadsWhileAnotherWrites) {
  const std::string upload = pattern(3 << 20, 1);
  const std::string download = pattern(2 << 20, 2);
  Site site([&](Request& request, Response& response) -> Result<> {
    EXPECT_EQ(request.version(), version);
    POLDER_TRY_ASSIGN(auto reader, spawn([&] { return request.read_body(); }));
    for (std::size_t start = 0; start < download.size(); start += 777)
      POLDER_TRY(response.write(download.substr(start, 777)));
    POLDER_TRY_ASSIGN(const std::string body, reader.join());
    return response.write(body == upload ? "same" : "other");
  });
  const http::ClientRequest request{.method = "PUT",
                                    .url = "http://a/",
                                    .headers = fields({{"Expect", "100-continue"}}),
                                    .body_source = source_of(upload)};
  EXPECT_TRUE(must(text_of(site.client({.version = version}).send(request))) == download + "same");
}

EACH_VERSION_TEST(HttpExchange, ReadsThatTimeOutAsBytesArriveLoseNone) {
  const std::string upload = pattern(3 << 20, 1);
  Site site([&](Request& request, Response& response) -> Result<> {
    std::string body;
    std::vector<std::byte> room(10'007);
    for (auto patience = 1us;; patience *= 2) {
      const Result<std::size_t> count = with_timeout(patience, [&] { return request.read(room); });
      if (!count && count.error() == Errc::timed_out) continue;
      if (!count) return fail(count.error());
      if (*count == 0) return response.send(body == upload ? "same" : "other");
      body += as_text(Bytes(room).first(*count));
      patience = 1us;
    }
  });
  const http::ClientRequest request{.method = "PUT", .url = "http://a/", .body_source = source_of(upload)};
  EXPECT_EQ(must(text_of(site.client({.version = version}).send(request))), "same");
}

EACH_VERSION_TEST(HttpExchange, TrailersPassBothWaysAndNeverForHeaders) {
  Site site([](Request& request, Response& response) -> Result<> {
    POLDER_TRY_ASSIGN(const std::string body, request.read_body());
    EXPECT_FALSE(request.headers().get("Sum"));
    if (request.path() == "/early") POLDER_TRY(response.trailers().set("Sum", "?"));
    POLDER_TRY(request.path() == "/streamed" ? response.write(body) : response.send(body));
    if (request.path() != "/late") POLDER_TRY(response.flush());
    return response.trailers().set("Sum", request.trailers().get("Sum").value_or("none"));
  });
  for (const std::string path : {"/streamed", "/early", "/late"}) {
    http::Reply reply = must(site.client({.version = version})
                                 .send({.method = "POST", .url = "http://a" + path, .body = "body", .trailers = [] {
                                          return fields({{"Sum", "7"}});
                                        }}));
    EXPECT_EQ(must(reply.read_body()), "body");
    EXPECT_EQ(reply.trailers().get("sum"), "7") << path;
    EXPECT_FALSE(reply.headers().get("Sum"));
  }
}

EACH_VERSION_TEST(HttpExchange, LeavesOutTheBodiesThatMayNotBe) {
  Site site([](Request& request, Response& response) {
    response.set_status(static_cast<unsigned>(std::stoi(std::string(request.rest_of_path()))));
    return response.send("body");
  });
  const http::Client client = site.client({.version = version});
  for (const std::string status : {"204", "205", "304"}) EXPECT_EQ(must(text_of(client.get("http://a/" + status))), "");
  http::Reply reply = must(client.send({.method = "HEAD", .url = "http://a/200"}));
  EXPECT_EQ(reply.headers().get("Content-Length"), "4");
  EXPECT_EQ(must(reply.read_body()), "");
  EXPECT_EQ(site.connections, 1);
}

EACH_VERSION_IN_VIRTUAL_TIME(HttpExchange, AHandlerGoesOnAfterItsBodilessAnswer) {
  Channel<bool> has_finished(1);
  Site site([&](Request&, Response& response) -> Result<> {
    response.set_status(204);
    POLDER_TRY(response.flush());
    return has_finished.try_send(sleep(1s).has_value());
  });
  const http::Client client = site.client({.version = version});
  must(text_of(client.get("http://a/")));
  EXPECT_TRUE(must(has_finished.receive()));
}

VIRTUAL_TIME_TEST(HttpExchange, ACutBodyNeverEndsInAZero) {
  Site site(
      [](Request&, Response& response) -> Result<> {
        POLDER_TRY(response.write("hello"));
        POLDER_TRY(response.flush());
        POLDER_TRY(sleep(1s));
        return fail(Errc::unexpected_end);
      },
      {.on_error = ignore_error});
  EXPECT_TRUE(site.ask(request_for("GET /")).ends_with("hello\r\n01\r\n"));
}

EACH_VERSION_TEST(HttpExchange, ACutBodyNeverLooksWhole) {
  http::Router router;
  router.use(http::gzip());
  must(router.get("/{how}", [](Request& request, Response& response) -> Result<> {
    POLDER_TRY(response.headers().set("Content-Type", request.query("zip") ? "text/plain" : "a/b"));
    if (request.path() != "/fails") POLDER_TRY(response.headers().set("Content-Length", "30000"));
    POLDER_TRY(response.write(pattern(20'000)));
    POLDER_TRY(response.flush());
    return request.path() == "/short" ? Result<>() : fail(Errc::io_error);
  }));
  Site site(router, {.on_error = ignore_error});
  for (const std::string target : {"/fails", "/sized", "/short", "/fails?zip", "/short?zip"}) {
    EXPECT_FALSE(text_of(site.client({.version = version}).get("http://a" + target))) << target;
  }
}

FIBER_TEST(HttpExchange, ACutBodyNeverLooksWholeToHttp10) {
  TcpListener listener = must(listen("127.0.0.1:0"));
  const http::Handler breaks = [](Request&, Response& response) -> Result<> {
    POLDER_TRY(response.write(pattern(100'000)));
    return fail(Errc::io_error);
  };
  const auto server = must(spawn([&] { return http::serve(listener, breaks, {.on_error = ignore_error}); }));
  TcpStream client = connect_to(listener);
  must(client.write_all("GET / HTTP/1.0\r\n\r\n"));
  if (!client.can_abort()) {
    EXPECT_EQ(status_of(read_to_end(client)), "500");
    return;
  }
  const StreamPair sink = memory_stream_pair(1 << 20);
  EXPECT_TRUE(fails_with(copy(client, *sink.first), Errc::connection_reset));
}

// Says when it waits, and how that ended. With /streaming, it has begun its answer by then.
struct LongPoll {
  Result<> operator()(Request& request, Response& response) {
    if (request.path() == "/streaming") POLDER_TRY(response.flush());
    waits.release();
    const Result<std::string> message = news.receive();
    must(shielded([&] { return endings.send(message ? Errc{} : message.error().code()); }));
    return message ? response.write(*message) : fail(message.error());
  }

  Semaphore waits;
  Channel<std::string> news{1};
  Channel<Errc> endings{1};
};

EACH_VERSION_TEST(HttpExchange, AHandlerIsCancelledWhenItsCallerGivesUp) {
  LongPoll poll;
  Site site(std::ref(poll), {.on_error = [](const Error& error) { ADD_FAILURE() << error.message(); }});
  const http::Client client = site.client({.version = version});
  for (const std::string path : {"/", "/streaming"}) {
    auto caller = must(spawn([&] { return text_of(client.get("http://a" + path)); }));
    must(poll.waits.acquire());
    caller.cancel();
    EXPECT_EQ(must(poll.endings.receive()), Errc::cancelled);
  }
}

// Over real sockets, where leaving and half-closing look alike.
void check_leaving_and_half_closing(bool is_secure) {
  LongPoll poll;
  TcpListener listener = must(listen("127.0.0.1:0"));
  http::ServerOptions options;
  if (is_secure) options.secure = must(tls::Server::make({identity("localhost")}));
  const http::Handler handler = std::ref(poll);
  const auto server = must(spawn([&] { return http::serve(listener, handler, options); }));
  const auto ask = [&](const std::string& path) {
    std::unique_ptr<Stream> stream = std::make_unique<TcpStream>(connect_to(listener));
    if (is_secure) stream = must(trusting_client()(std::move(stream), "localhost"));
    must(stream->write_all(request_for("GET " + path)));
    must(poll.waits.acquire());
    if (path == "/streaming") read_through(*stream);
    return stream;
  };
  for (const std::string path : {"/", "/streaming"}) {
    // Wine shows no hang-up behind unread input, such as TLS's closing alert.
    this_host() == Host::windows&& is_secure ? ask(path)->abort() : ask(path)->close();
    EXPECT_EQ(must(poll.endings.receive()), Errc::cancelled);
    if (is_secure) continue;  // There a half-close is an alert, which leaves the socket as it was.

    const auto patient = ask(path);
    must(patient->close_write());
    EXPECT_EQ(read_text(*patient, 1), path == "/" ? "H" : "0");
    must(poll.news.send("news"));
    const std::string rest = read_to_end(*patient);
    EXPECT_TRUE(rest.starts_with(path == "/" ? "TTP/1.1 200 OK\r\n" : "4\r\n") &&
                rest.ends_with("4\r\nnews\r\n0\r\n\r\n"))
        << rest;
    EXPECT_EQ(must(poll.endings.receive()), Errc{});
  }
}

FIBER_TEST(HttpExchange, AClientThatLeavesCancelsItsHandlerAndOneThatHalfClosesDoesNot) {
  check_leaving_and_half_closing(false);
}
FIBER_TEST(HttpExchange, AClientThatLeavesTlsCancelsItsHandler) { check_leaving_and_half_closing(true); }

VIRTUAL_TIME_TEST(HttpExchange, ARequestThatNeverWaitsStartsNoFiber) {
  Site site(hello);
  const http::Client client = site.client();
  must(text_of(client.get("http://a/")));
  const std::uint64_t spawned = counters().spawned;
  for (int round = 0; round < 10; ++round) must(text_of(client.get("http://a/")));
  EXPECT_EQ(counters().spawned, spawned);
}

class Shouting final : public http::Filter {
 public:
  Result<std::size_t> read(std::span<std::byte> into) override {
    POLDER_TRY_ASSIGN(const std::size_t count, next().read(into));
    for (std::byte& byte : into.first(count)) byte &= ~std::byte{0x20};
    return count;
  }
  Result<> begin(http::ResponseHead head) override { return next().begin({head.status, head.headers, std::nullopt}); }
  Result<> end(http::Headers& trailers) override {
    POLDER_TRY(next().write(as_bytes("!")));
    return next().end(trailers);
  }
};

EACH_VERSION_TEST(HttpExchange, MiddlewareWrapsBothBodiesAndLearnsTheTruth) {
  Channel<http::Outcome> outcomes(1);
  Channel<unsigned> statuses(1);
  http::Router router;
  router.use([&](Request& request, Response& response, const http::Handler& next) {
    response.wrap(std::make_unique<Shouting>());
    response.observe([&](const Request&, const http::Outcome& outcome) { must(outcomes.try_send(outcome)); });
    Result<> handled = next(request, response);
    must(statuses.try_send(response.status()));
    return handled;
  });
  must(router.post("/echo", echo_body));
  must(router.post("/fails", [](Request&, Response& response) -> Result<> {
    POLDER_TRY(response.send("so far so good"));
    return fail(Errc::io_error, "as asked");
  }));
  Site site(router, {.max_body_size = 5, .on_error = ignore_error});
  const auto check = [&](const std::string& path, const std::string& body, unsigned status, const std::string& answer) {
    http::Reply reply = must(site.client({.version = version}).post("http://a" + path, "a/b", body));
    EXPECT_EQ(reply.status(), status);
    EXPECT_EQ(must(reply.read_body()), answer);
    EXPECT_EQ(must(statuses.receive()), status);
    const http::Outcome outcome = must(outcomes.receive());
    EXPECT_EQ(outcome.status, status);
    EXPECT_EQ(outcome.bytes_sent, answer.size());
    EXPECT_EQ(outcome.error.has_value(), status != 200);
  };
  check("/echo", "hello", 200, "HELLO!");
  check("/echo", "too long", 413, "the body is larger than 5 bytes\n");
  check("/fails", "", 500, "Internal Server Error\n");
}

FIBER_TEST(HttpExchange, TheAccessLogHasRefusalsAndLeaversAndKeepsTextInItsPlace) {
  Channel<std::string> lines(1);
  LongPoll poll;
  Site site(
      [&](Request& request, Response& response) {
        return request.path() == "/poll" ? poll(request, response) : hello(request, response);
      },
      {.observer = http::access_log([&](std::string_view line) { must(lines.try_send(std::string(line))); })});
  site.ask(request_for("GET /a?\"b", "User-Agent: x\" \xFF\r\n"));
  EXPECT_TRUE(holds(must(lines.receive()), R"( +0000] "GET /a?\x22b HTTP/1.1" 200 5 "-" "x\x22 \xff" )"));
  site.ask("\x16\x03");
  EXPECT_TRUE(holds(must(lines.receive()), R"(] "-" 400 24 "-" "-" )"));
  auto leaver = site.connect();
  must(leaver->write_all(request_for("GET /poll")));
  must(poll.waits.acquire());
  leaver.reset();
  const std::string line = must(lines.receive());
  EXPECT_TRUE(holds(line, R"("GET /poll HTTP/1.1" 499 0 )"));
  EXPECT_TRUE(holds(line, "the client has left"));
}

EACH_VERSION_TEST(HttpExchange, GzipStreamsWhatSuitsItToThoseWhoAsk) {
  const std::string text(100'000, 'a');
  http::Router router;
  router.use(http::gzip());
  must(router.post("/", [](Request& request, Response& response) -> Result<> {
    POLDER_TRY(response.headers().set("Content-Type", "text/plain"));
    POLDER_TRY(copy(request, response));
    return {};
  }));
  must(router.get("/", [&](Request& request, Response& response) -> Result<> {
    POLDER_TRY(response.headers().set("ETag", "\"a\""));
    return response.send(request.query("small") ? "a" : text, request.query("type").value_or("application/ld+json"));
  }));
  Site site(router);
  const http::Client client = site.client({.version = version});
  EXPECT_TRUE(must(text_of(client.get("http://a/"))) == text);
  const auto get = [&](const std::string& query, std::string_view accepted) {
    return must(client.send({.url = "http://a/?" + query, .headers = fields({{"Accept-Encoding", accepted}})}));
  };
  http::Reply packed = get("", "br, GZIP;q=0.5");
  EXPECT_EQ(packed.headers().get("ETag"), "W/\"a\"");
  EXPECT_LT(must(packed.read_body()).size(), 1000U);
  for (const auto* accepted : {"identity", "gzip;q=0.0, *", "*;q=0"}) {
    const http::Reply plain = get("", accepted);
    EXPECT_FALSE(plain.headers().get("Content-Encoding")) << accepted;
    EXPECT_EQ(plain.headers().get("Vary"), "Accept-Encoding");
  }
  for (const auto* query : {"small", "type=image/png"})
    EXPECT_FALSE(get(query, "gzip").headers().get("Content-Encoding")) << query;

  auto [near, far] = memory_stream_pair();
  must(near->write_all("ping"));
  http::Reply dialogue =
      must(client.send({.method = "POST", .url = "http://a/", .body_source = [&far](std::span<std::byte> into) {
                          return far->read(into);
                        }}));
  std::array<std::byte, 4> word{};
  must(dialogue.read_exactly(word));
  EXPECT_EQ(as_text(word), "ping");
}

EACH_VERSION_IN_VIRTUAL_TIME(HttpExchange, BodiesWaitForMemoryAndThenGet503) {
  constexpr std::size_t size = 100'000;
  int held = 0;
  int most_held = 0;
  const http::Handler holds_body = [&](Request& request, Response& response) -> Result<> {
    POLDER_TRY_ASSIGN(const std::string body, request.read_body());
    most_held = std::max(most_held, ++held);
    POLDER_TRY(sleep(request.path() == "/long" ? 1h : 1s));
    --held;
    return response.send(std::to_string(body.size()));
  };
  const auto server =
      spawn_parked([&] { return http::serve("10.0.0.1:1", holds_body, {.max_body_memory = 2 * size}); });
  const http::Client client({.write_timeout = 1h, .version = version});
  const auto upload = [&](const std::string& path) {
    return client.post("http://10.0.0.1:1" + path, "a/b", pattern(size));
  };
  Group uploads;
  for (int index = 0; index < 10; ++index)
    must(uploads.spawn([&] { EXPECT_EQ(must(text_of(upload("/"))), "100000"); }));
  must(uploads.join());
  EXPECT_LE(most_held, 3);

  while (held < 3) {
    must(uploads.spawn([&] { static_cast<void>(upload("/long")); }));
    must(sleep(1s));
  }
  EXPECT_EQ(must(upload("/")).status(), 503U);
  EXPECT_EQ(must(text_of(client.post("http://10.0.0.1:1/", "a/b", "small"))), "5");
}

EACH_VERSION_IN_VIRTUAL_TIME(HttpExchange, ATimeLimitGives504AndMetricsCountIt) {
  const http::Metrics metrics;
  http::Router router;
  router.use(http::time_limit(2s));
  must(router.get("/slow/{id}", [](Request&, Response&) { return sleep(1h); }));
  must(router.get("/metrics", metrics));
  Site site(router, {.on_error = ignore_error, .observer = metrics});
  const http::Client client = site.client({.version = version});
  EXPECT_EQ(must(client.get("http://a/slow/1")).status(), 504U);
  must(client.send({.method = "MADE-UP", .url = "http://a/nowhere"}));
  const std::string text = must(text_of(client.get("http://a/metrics")));
  const std::string labels = R"({method="GET",route="/slow/{id}",status="504")";
  EXPECT_TRUE(holds(text, "http_requests_total" + labels + "} 1\n"));
  EXPECT_TRUE(holds(
      text, "_bucket" + labels + ",le=\"1\"} 0\nhttp_request_duration_seconds_bucket" + labels + ",le=\"2.5\"} 1\n"));
  EXPECT_TRUE(holds(text, R"({method="other",route="",status="404"} 1)"));
}

EACH_VERSION_IN_VIRTUAL_TIME(HttpExchange, AShutdownFinishesWhatIsUnderWayAndEndsTheRestPromptly) {
  Site site(
      [](Request& request, Response& response) -> Result<> {
        POLDER_TRY(request.path() == "/poll" ? request.wait_for_shutdown()
                                             : sleep(request.path() == "/slow" ? 1s : 0s));
        return response.send("done");
      },
      {.grace = 1h});
  const http::Client idle = site.client({.version = version});
  const http::Client busy = site.client({.version = version});
  must(text_of(idle.get("http://a/")));
  auto slow = must(spawn([&] { return text_of(busy.get("http://a/slow")); }));
  auto poll = must(spawn([&] { return text_of(busy.get("http://a/poll")); }));
  must(sleep(1ms));
  const Deadline promptly = 5s;
  site.shut_down();
  EXPECT_FALSE(promptly.has_passed());
  EXPECT_EQ(must(slow.join()), "done");
  EXPECT_EQ(must(poll.join()), "done");
}

EACH_VERSION_TEST(HttpExchange, AHandlerSeesWhoItsClientHasProvedToBe) {
  const tls::Roots roots = must(tls::Roots::parse(pem("root.pem")));
  Site site(
      [&](Request& request, Response& response) {
        EXPECT_EQ(request.version(), version);
        return response.send(request.security()->peer->common_name);
      },
      {.secure = must(tls::Server::make({identity("localhost")}, {.client_roots = roots}))});
  const http::Client client =
      site.client({.secure = trusting_client({.identity = identity("client")}), .version = version});
  EXPECT_EQ(must(text_of(client.get("https://localhost/"))), "billing");
}

EACH_VERSION_TEST(HttpExchange, ServesAUnixSocket) {
  if (!has(Capability::unix_sockets, [] { return listen_unix("a"); })) return;
  const std::string path = scratch_directory() + "/socket";
  UnixListener listener = must(listen_unix(path));
  auto server = must(spawn([&] { return http::serve(listener, hello); }));
  const auto dial = [&](std::string_view) { return std::make_unique<HostStream>(must(dial_unix(path))); };
  EXPECT_EQ(must(text_of(http::Client({.dial = dial, .version = version}).get("http://a/"))), "hello");
  listener.close();
  must(server.join());
}

EACH_VERSION_TEST(HttpExchange, EachRequestHasFiberLocalsOfItsOwn) {
  const FiberLocal<std::shared_ptr<std::string>> user;
  std::weak_ptr<std::string> latest;
  Channel<std::string> observed(1);
  const auto name_of_user = [&] { return *user ? **user : "nobody"; };
  Site site(
      [&](Request& request, Response& response) {
        if (const auto name = request.query("login")) latest = *user = std::make_shared<std::string>(*name);
        return response.send(name_of_user());
      },
      {.observer = [&](const Request&, const http::Outcome&) { must(observed.try_send(name_of_user())); }});
  const http::Client client = site.client({.version = version});
  for (const auto& [query, name] : {std::pair{"login=ada", "ada"}, {"", "nobody"}}) {
    EXPECT_EQ(must(text_of(client.get(std::string("http://a/?") + query))), name);
    EXPECT_EQ(must(observed.receive()), name);
    wait_until([&] { return latest.expired(); });
  }
  EXPECT_EQ(site.connections, 1);
}

EACH_VERSION_TEST(HttpExchange, AFailureKeepsMiddlewaresFieldsAndLosesThoseOfItsBody) {
  const auto handler = [](Request& request, Response& response) -> Result<> {
    for (const auto* name :
         {"Cache-Control", "ETag", "Content-Encoding", "Content-Disposition", "Location", "Retry-After"})
      POLDER_TRY(response.headers().set(name, "handler"));
    POLDER_TRY(response.headers().add("Set-Cookie", "handler"));
    if (request.path() == "/begun") POLDER_TRY(response.write("secret"));
#ifdef __cpp_exceptions
    if (request.path() == "/throws") throw std::runtime_error("thrown");
#endif
    return response.fail_with(503, Error(Errc::io_error));
  };
  http::Router router;
  router.use([](Request& request, Response& response, const http::Handler& next) -> Result<> {
    for (const auto* name : {"Access-Control-Allow-Origin", "Cache-Control", "Content-Security-Policy", "Set-Cookie"})
      POLDER_TRY(response.headers().set(name, "before"));
    if (request.path() == "/denied") return response.fail_with(401, Error(Errc::permission_denied));
    Result<> handled = next(request, response);
    POLDER_TRY(response.headers().add("Set-Cookie", "after"));
    return handled;
  });
  must(router.get("/{how}", handler));
  Site site(router, {.on_error = ignore_error});
  for (const std::string path : {"/fails", "/begun", "/throws", "/denied"}) {
    const http::Reply reply = must(site.client({.version = version}).get("http://a" + path));
    for (const auto* name : {"Access-Control-Allow-Origin", "Cache-Control", "Content-Security-Policy", "Set-Cookie"})
      EXPECT_EQ(reply.headers().get(name), "before") << path << name;
    for (const auto* name : {"ETag", "Content-Encoding", "Content-Disposition", "Location"})
      EXPECT_FALSE(reply.headers().get(name)) << path << name;
    if (path != "/fails") continue;
    EXPECT_EQ(reply.headers().get_all("Set-Cookie"), (std::vector<std::string_view>{"before", "after"}));
    EXPECT_EQ(reply.headers().get("Retry-After"), "handler");
  }
}

EACH_VERSION_TEST(HttpExchange, TheErrorLogHasNoQuery) {
  Channel<std::string> log(1);
  Site site([](Request&, Response&) -> Result<> { return fail(Errc::io_error, "broken"); },
            {.on_error = [&](const Error& error) { must(log.try_send(error.message())); }});
  must(site.client({.version = version}).get("http://a/path?token=secret"));
  EXPECT_EQ(must(log.receive()), "GET /path: broken");
}

VIRTUAL_TIME_TEST(HttpExchange, AWrappedStreamStillGivesItsPeer) {
  const auto tls = must(tls::Server::make({identity("localhost")}));
  const auto say_peer = [](Request& request, Response& response) { return response.send(request.peer()->host()); };
  const auto server = spawn_parked([&] {
    return serve("127.0.0.1:1", [&](TcpStream socket) {
      return http::serve_connection(must(tls(std::make_unique<TcpStream>(std::move(socket)))), say_peer);
    });
  });
  EXPECT_EQ(must(text_of(http::Client({.secure = trusting_client()}).get("https://127.0.0.1:1/"))), "127.0.0.1");
}

}  // namespace
}  // namespace polder::testing
