// What gRPC's interoperability cases leave out: limits, failures, and what passes through a service.
#include <polder/grpc.hpp>

#include "tests/protocols/support.hpp"

namespace polder::testing {
namespace {

using namespace std::string_literals;
using grpc::Call;
using grpc::Code;

/// A server whose only method is `/s/m`, and its client.
struct Service {
  explicit Service(http::Handler method, const grpc::Options& options = {})
      : site(routed(std::move(method)), {.on_error = [this](const Error& error) { errors += error.message(); }}),
        client("http://site/", options, site.dialling()) {}

  static http::Router routed(http::Handler method) {
    http::Router router;
    must(router.post("/s/m", std::move(method)));
    return router;
  }

  std::string errors;
  Site site;
  grpc::Client client;
};

template <class T>
std::string status_in(const Result<T>& result) {
  return result ? "ok"
                : std::to_string(std::to_underlying(grpc::code_of(result.error()))) + " " + result.error().message();
}

std::string repeat_message(Call& /*call*/, std::string message) { return message; }

Result<> repeat_messages(Call& call) {
  for (;;) {
    POLDER_TRY_ASSIGN(const auto message, call.receive());
    if (!message) return {};
    POLDER_TRY(call.send(*message));
  }
}

FIBER_TEST(Grpc, OnlyAnErrorWithACodeTellsTheClientItsWords) {
  Service service(grpc::unary([](Call&, const std::string& message) -> Result<std::string> {
    return message == "coded" ? fail(Code::not_found, "no 100% \xC3\xA9") : fail(Errc::io_error, "the password is x");
  }));
  const auto coded = service.client.call("/s/m", "coded");
  EXPECT_TRUE(coded.error() == Code::not_found);
  EXPECT_EQ(status_in(coded), "5 no 100% \xC3\xA9");
  EXPECT_EQ(status_in(service.client.call("/s/m", "")), "2 unknown");
  EXPECT_TRUE(holds(service.errors, "the password is x"));
  EXPECT_TRUE(service.client.call("/s/other", "").error() == Code::unimplemented);
  EXPECT_TRUE(fails_with(service.client.call("s/m?x", ""), Errc::invalid_argument));
  EXPECT_EQ(status_of(service.site.ask(request_for("POST /s/m"))), "415");
}

FIBER_TEST(Grpc, AServerThatIsGoneIsUnavailable) {
  const grpc::Client client("http://a", {}, {.dial = [](std::string_view) { return fail(Errc::connection_refused); }});
  EXPECT_TRUE(client.call("/s/m", "").error() == Code::unavailable);
  grpc::ClientCall call = must(client.start("/s/m"));
  EXPECT_TRUE(holds(status_in(call.receive()), "refused"));
  EXPECT_TRUE(fails_with(call.send("late"), Errc::closed));
}

FIBER_TEST(Grpc, EachSideLimitsAMessageAlsoInGzip) {
  for (const bool compresses : {false, true}) {
    Service service(
        grpc::unary([](Call&, const std::string& message) { return message + message; }, {1000, compresses}),
        {1500, compresses});
    EXPECT_EQ(must(service.client.call("/s/m", std::string(750, 'x'))), std::string(1500, 'x'));
    EXPECT_EQ(status_in(service.client.call("/s/m", std::string(751, 'x'))), "8 a message is larger than 1500 bytes");
    for (const std::size_t size : {1001U, 900'000U})
      EXPECT_EQ(status_in(service.client.call("/s/m", std::string(size, 'x'))),
                "8 a message is larger than 1000 bytes");
    EXPECT_EQ(service.site.connections, 1);
  }
}

FIBER_TEST(Grpc, MetadataIsCheckedAndMayBeBinary) {
  Service service(grpc::unary([](Call& call, const std::string&) {
    call.trailing_metadata = call.metadata();
    return ""s;
  }));
  grpc::Metadata back;
  must(service.client.call("/s/m", "", {{{{"User", "a b"}, {"id-bin", "\0\xFF"s}, {"id-bin", ""}}}, nullptr, &back}));
  EXPECT_EQ(back.entries, (decltype(back.entries){{"user", "a b"}, {"id-bin", "\0\xFF"s}, {"id-bin", ""}}));
  for (const auto& entry :
       decltype(back.entries){{"a", "x\r\ny: z"}, {"a b", ""}, {"grpc-status", "0"}, {":path", "/"}})
    EXPECT_TRUE(fails_with(service.client.call("/s/m", "", {{{entry}}}), Errc::invalid_argument, "metadata"));
}

FIBER_TEST(Grpc, AMalformedRequestGetsAStatus) {
  Service service(grpc::unary(repeat_message));
  const http::Client client = service.site.client({.version = http::Version::http_2});
  for (const auto& [body, status] : std::vector<std::pair<std::string, std::string>>{{"", "12"},
                                                                                     {"\0\0\0\0\0\0\0\0\0\0"s, "12"},
                                                                                     {"\0\0\0"s, "13"},
                                                                                     {"\0\0\0\0\2x"s, "13"},
                                                                                     {"\1\0\0\0\1x"s, "13"},
                                                                                     {"\0\xFF\xFF\xFF\xFF"s, "8"}}) {
    EXPECT_EQ(must(client.post("http://site/s/m", "application/grpc+proto", body)).headers().get("grpc-status"),
              status);
  }
  EXPECT_EQ(service.errors, "");
}

VIRTUAL_TIME_TEST(Grpc, ADeadlineAndACancelPassThroughAService) {
  Channel<Duration> seen(10);
  Service back(grpc::unary([&](Call&, const std::string&) -> Result<std::string> {
    must(seen.send(time_left()));
    const Result<> slept = sleep(10h);
    must(seen.try_send(Duration(0s)));
    return fail(slept.error());
  }));
  Service front(grpc::unary([&](Call&, const std::string& message) -> Result<std::string> {
    POLDER_TRY(sleep(1s));
    return must(spawn([&] { return back.client.call("/s/m", message); })).join();
  }));
  const Time start = Clock::now();
  const auto late = with_timeout(5s, [&] { return front.client.call("/s/m", ""); });
  EXPECT_TRUE(fails_with(late, Errc::timed_out));
  EXPECT_EQ(grpc::code_of(late.error()), Code::deadline_exceeded);
  EXPECT_EQ(std::chrono::round<std::chrono::milliseconds>(must(seen.receive()).value()), 4s);
  must(seen.receive());
  {
    const auto caller = must(spawn([&] { return front.client.call("/s/m", ""); }));
    EXPECT_EQ(must(seen.receive()), Duration::forever());
  }
  must(seen.receive());
  EXPECT_LT(Clock::now() - start, 6001ms);
  EXPECT_EQ(front.errors + back.errors, "");
}

VIRTUAL_TIME_TEST(Grpc, AQuietStreamLastsAndATimedOutReceiveLosesNothing) {
  Service service(grpc::streaming(repeat_messages));
  grpc::ClientCall call = must(service.client.start("/s/m"));
  for (const char* text : {"one", ""}) {
    EXPECT_TRUE(fails_with(with_timeout(*text == 0 ? 1s : 100s, [&] { return call.receive(); }), Errc::timed_out));
    must(call.send(text));
    EXPECT_EQ(must(call.receive()), text);
  }
  call.close_send();
  EXPECT_EQ(must(call.receive()), std::nullopt);
}

VIRTUAL_TIME_TEST(Grpc, ASenderWaitsForAPeerThatIsBehind) {
  Service service(grpc::streaming(repeat_messages));
  grpc::ClientCall call = must(service.client.start("/s/m"));
  unsigned sent = 0;
  while (with_timeout(1s, [&] { return call.send(pattern(100'000, sent)); })) ++sent;
  EXPECT_LT(sent, 200U);
  call.close_send();
  for (unsigned index = 0; index < sent; ++index) EXPECT_TRUE(must(call.receive()) == pattern(100'000, index));
  EXPECT_EQ(must(call.receive()), std::nullopt);
}

VIRTUAL_TIME_TEST(Grpc, NothingFollowsAMessageThatWasCutShort) {
  Service service(grpc::streaming([](Call& call) {
    EXPECT_TRUE(fails_with(with_timeout(1s, [&] { return call.send(pattern(3'000'000)); }), Errc::timed_out));
    EXPECT_FALSE(call.send(pattern(3'000'000)));
    return Result<>();
  }));
  grpc::ClientCall call = must(service.client.start("/s/m"));
  must(sleep(2s));
  EXPECT_FALSE(call.receive());
}

FIBER_TEST(Grpc, AServerThatEndsEarlyStopsTheSender) {
  Service service(grpc::streaming([](Call& call) -> Result<> {
    POLDER_TRY(call.send("enough"));
    return fail(Code::aborted, "early");
  }));
  grpc::ClientCall call = must(service.client.start("/s/m"));
  Result<> sent;
  while (sent) sent = call.send(pattern(50'000));
  EXPECT_TRUE(fails_with(sent, Errc::closed));
  EXPECT_EQ(must(call.receive()), "enough");
  for (int again = 0; again < 2; ++again) EXPECT_EQ(status_in(call.receive()), "10 early");
}

FIBER_TEST(Grpc, AStreamThatTheClientGaveUpNeverLooksWhole) {
  Channel<std::string> ends(1);
  Service service(grpc::streaming([&](Call& call) { return ends.try_send(status_in(repeat_messages(call))); }), {10});
  grpc::ClientCall call = must(service.client.start("/s/m"));
  must(call.send("more than the client takes"));
  EXPECT_TRUE(call.receive().error() == Code::resource_exhausted);
  EXPECT_NE(must(ends.receive()), "ok");
}

FIBER_TEST(Grpc, AnAnswerWithoutAStatusFails) {
  Service service(
      [](http::Request&, http::Response& response) { return response.send("\0\0\0\0\0"s, "application/grpc"); });
  grpc::ClientCall call = must(service.client.start("/s/m"));
  EXPECT_EQ(must(call.receive()), "");
  EXPECT_TRUE(holds(status_in(call.receive()), "without a status"));
}

FIBER_TEST(Grpc, DestroyingACallCancelsItsMethod) {
  Channel<std::string> ends(1);
  Service service(grpc::streaming([&](Call& call) { return ends.try_send(status_in(repeat_messages(call))); }));
  {
    grpc::ClientCall call = must(service.client.start("/s/m"));
    must(call.send("one"));
    must(call.receive());
  }
  EXPECT_NE(must(ends.receive()), "ok");
}

}  // namespace
}  // namespace polder::testing
