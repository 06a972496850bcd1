#include <polder/http.hpp>

#include "tests/support/failing_allocations.hpp"
#include "tests/support/support.hpp"

namespace polder::testing {
namespace {

// The client is a bare socket, so that the allocations which fail are the server's.
Result<> request_from(const Address& address) {
  POLDER_TRY_ASSIGN(TcpStream client, dial(address));
  client.set_deadline(30s);
  POLDER_TRY(client.write_all("POST / HTTP/1.1\r\nHost: site\r\nContent-Length: 4\r\nConnection: close\r\n\r\nbody"));
  BufferedReader reader(client);
  POLDER_TRY_ASSIGN(const auto status, reader.read_line());
  if (status != "HTTP/1.1 200 OK") return fail(Errc::protocol_error);
  for (;;) {
    POLDER_TRY_ASSIGN(const auto line, reader.read_line());
    if (!line) return fail(Errc::unexpected_end);
    if (line == "body") return {};
  }
}

FIBER_TEST(FailingAllocations, FailOneHttpRequestAndLeaveTheServerWhole) {
  TcpListener listener = must(listen("127.0.0.1:0"));
  const http::Handler handler = [](http::Request& request, http::Response& response) -> Result<> {
    POLDER_TRY_ASSIGN(const std::string body, request.read_body());
    return response.send(body);
  };
  http::ServerOptions options;
  options.on_error = [](const Error&) {};
  auto server = must(spawn([&] { return http::serve(listener, handler, options); }));
  must(request_from(listener.address()));  // Or the failure might meet the server's start.
  const auto check = [&](const Result<>& outcome) {
    EXPECT_TRUE(outcome || outcome.error() != Errc::timed_out);
    must(request_from(listener.address()));
  };
  EXPECT_GT(for_each_failing_allocation([&] { return request_from(listener.address()); }, check), 10);
  listener.close();
  EXPECT_TRUE(server.join());
}

FIBER_TEST(FailingAllocations, FailOneCallThroughAProxyAndLeaveAllThreeWhole) {
  for (const http::Version version : {http::Version::http_1_1, http::Version::http_2}) {
    TcpListener back = must(listen("127.0.0.1:0"));
    TcpListener front = must(listen("127.0.0.1:0"));
    const http::Handler echoing = [](http::Request& request, http::Response& response) -> Result<> {
      POLDER_TRY(copy(request, response));
      return {};
    };
    const http::ClientOptions client_options{.proxy = "", .version = version};
    const http::Handler proxy =
        must(http::reverse_proxy("http://" + back.address().to_string(), {.client = client_options}));
    const http::ServerOptions options{.on_error = [](const Error&) {}};
    const auto upstream = must(spawn([&] { return http::serve(back, echoing, options); }));
    const auto gateway = must(spawn([&] { return http::serve(front, proxy, options); }));

    const std::string url = "http://" + front.address().to_string();
    const http::Client lasting(client_options);
    const auto call = [&](const http::Client& client) {
      return with_timeout(20s, [&]() -> Result<> {
        POLDER_TRY_ASSIGN(http::Reply reply, client.post(url, "text/plain", "body"));
        POLDER_TRY_ASSIGN(const std::string body, reply.read_body());
        EXPECT_TRUE(reply.status() != 200 || body == "body");
        return reply.status() == 200 ? Result<>() : fail(Errc::protocol_error);
      });
    };
    const auto call_anew_and_again = [&]() -> Result<> {
      POLDER_TRY_ASSIGN(const auto fresh, catching([&] { return std::make_unique<http::Client>(client_options); }));
      POLDER_TRY(call(*fresh));
      return call(lasting);
    };
    const auto check = [&](const Result<>& outcome) {
      EXPECT_TRUE(outcome || outcome.error() != Errc::timed_out);
      // A connection that has just failed may take one more request with it.
      EXPECT_TRUE(call(lasting) || call(lasting));
    };
    must(call(lasting));  // Both servers have started.
    EXPECT_GT(for_each_failing_allocation(call_anew_and_again, check), 10);
  }
}

}  // namespace
}  // namespace polder::testing
