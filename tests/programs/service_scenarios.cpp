// Handlers for tests/system/wasihttp to call.
#include <unistd.h>

#include <cstdlib>
#include <polder/http.hpp>
#include <polder/polder.hpp>
#include <stdexcept>

namespace {

namespace http = polder::http;
using http::Request;
using http::Response;
using polder::Result;
using namespace std::chrono_literals;

// Tells how many have waited with it in this instance.
Result<> wait(Request& /*request*/, Response& response) {
  static std::size_t waiting = 0;
  ++waiting;
  POLDER_TRY(polder::sleep(100ms));
  return response.send(std::to_string(waiting--));
}

Result<> copy_with_trailers(Request& request, Response& response) {
  POLDER_TRY(response.headers().set("Trailer", "Sum"));
  POLDER_TRY(response.write(""));
  POLDER_TRY(polder::copy(request, response));
  return response.trailers().set("Sum", request.trailers().get("Sum").value_or("none"));
}

// Its second fiber would wait for ever, unless the handler is cancelled.
Result<> tick(Request& /*request*/, Response& response) {
  const auto writer = polder::spawn([&] {
    while (response.write("tick\n") && response.flush() && polder::sleep(10ms)) {
    }
  });
  Result<> slept = polder::sleep(polder::Deadline::never());
  std::puts("the ticker was cancelled");
  return slept;
}

Result<> fail_midway(Request& /*request*/, Response& response) {
  POLDER_TRY(response.write("half"));
  POLDER_TRY(response.flush());
  return polder::fail(polder::Errc::io_error, "on purpose");
}

Result<> fetch(Request& request, Response& response) {
  POLDER_TRY_ASSIGN(const std::string url, request.read_body());
  const Result<std::string> body = polder::with_timeout(500ms, [&]() -> Result<std::string> {
    POLDER_TRY_ASSIGN(http::Reply reply, http::Client().get(url));
    return reply.read_body();
  });
  return response.send(body ? *body : body.error().message());
}

Result<> compute(Request& /*request*/, Response& response) {
  for (const polder::Deadline end = 50ms; !end.has_passed();) POLDER_TRY(polder::yield());
  usleep(1000);
  return response.send("done");
}

template <class T>
std::string refusal(const Result<T>& result) {
  return (result ? "allowed" : result.error().message()) + "\n";
}

Result<> try_the_impossible(Request& /*request*/, Response& response) {
  http::ClientRequest upgrade{.url = "http://127.0.0.1:1/"};
  POLDER_TRY(upgrade.headers.set("Connection", "Upgrade"));
  POLDER_TRY(upgrade.headers.set("Upgrade", "websocket"));
  return response.send(refusal(polder::dial("127.0.0.1:1")) + refusal(polder::listen(":0")) +
                       refusal(polder::File::open("x")) + refusal(http::Client().send(upgrade)));
}

}  // namespace

int main(int argc, char** argv) {
  return polder::run([&]() -> Result<> {
    http::Router router;
    POLDER_TRY(router.get("/wait", wait));
    POLDER_TRY(router.post("/copy", copy_with_trailers));
    POLDER_TRY(router.get("/tick", tick));
    POLDER_TRY(router.get("/fail-midway", fail_midway));
    POLDER_TRY(router.post("/fetch", fetch));
    POLDER_TRY(router.get("/compute", compute));
    POLDER_TRY(router.get("/impossible", try_the_impossible));
    POLDER_TRY(
        router.get("/throw", [](Request&, Response&) -> Result<> { throw std::runtime_error("thrown on purpose"); }));
    POLDER_TRY(router.get("/switch", [](Request&, Response& response) -> Result<> {
      POLDER_TRY(response.switch_protocol("chat"));
      return {};
    }));
    POLDER_TRY(router.get("/settings", [&](Request&, Response& response) {
      const char* greeting = std::getenv("GREETING");
      return response.send(std::string(argv[argc - 1]) + " " + (greeting ? greeting : "unset"));
    }));
    return http::serve("127.0.0.1:9000", router);
  });
}
