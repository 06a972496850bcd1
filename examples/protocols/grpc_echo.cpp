// The gRPC service echo.Echo, over cleartext HTTP/2. It never looks inside a message, so it needs no protobuf.
#include <polder/grpc.hpp>
#include <polder/http.hpp>

#include "../server.hpp"

namespace {

namespace grpc = polder::grpc;
using polder::Result;

std::string say(grpc::Call& /*call*/, std::string message) { return message; }

Result<> chat(grpc::Call& call) {
  for (;;) {
    POLDER_TRY_ASSIGN(const auto message, call.receive());
    if (!message) return {};
    POLDER_TRY(call.send(*message));
  }
}

}  // namespace

int main(int argc, char** argv) {
  std::string address;
  example::parse_command_line(argc, argv, "grpc_echo: serves echo.Echo/Say and echo.Echo/Chat",
                              {example::listen_flag(address)});

  return polder::run([&]() -> Result<> {
    polder::http::Router router;
    POLDER_TRY(router.post("/echo.Echo/Say", grpc::unary(say)));
    POLDER_TRY(router.post("/echo.Echo/Chat", grpc::streaming(chat)));
    return example::listen_until_signalled(
        address, [&](polder::TcpListener& listener) { return polder::http::serve(listener, router); });
  });
}
