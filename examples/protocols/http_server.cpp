// A web server: a greeting, two echoes and a directory of files, over HTTP or HTTPS.
#include <polder/http.hpp>
#include <polder/tls.hpp>
#include <polder/websocket.hpp>

#include "../server.hpp"

namespace {

namespace http = polder::http;
using polder::Result;

Result<> hello(http::Request& /*request*/, http::Response& response) { return response.send("Hello, World!"); }

// Many clients read nothing until they have sent everything, so the start of a body is held back. Only a
// larger one streams, in constant memory.
Result<> echo(http::Request& request, http::Response& response) {
  constexpr std::size_t most_held = std::size_t{8} << 20U;
  POLDER_TRY_ASSIGN(const std::string held, request.read_up_to(most_held + 1));
  if (held.size() <= most_held) return response.send(held, "application/octet-stream");
  POLDER_TRY(response.write(held));
  POLDER_TRY(polder::copy(request, response));
  return {};
}

Result<> echo_messages(http::Request& /*request*/, polder::websocket::Socket& socket) {
  for (;;) {
    POLDER_TRY_ASSIGN(const auto message, socket.receive());
    if (!message) return {};
    POLDER_TRY(socket.send(message->data, message->kind));
  }
}

}  // namespace

int main(int argc, char** argv) {
  std::string address;
  std::string root;
  std::string certificates;
  std::string key;
  example::parse_command_line(
      argc, argv, "http_server: serves GET /hello, POST /echo, WebSocket echoes at /ws and /deflate, and files",
      {example::listen_flag(address),
       {"--root", "DIR", "the files to serve; without it, none", &root},
       {"--cert", "FILE", "serve HTTPS with this PEM certificate chain", &certificates},
       {"--key", "FILE", "the certificate's PEM key", &key}});
  if (certificates.empty() != key.empty()) example::refuse("--cert and --key go together");

  return polder::run([&]() -> Result<> {
    http::Router router;
    POLDER_TRY(router.get("/hello", hello));
    POLDER_TRY(router.post("/echo", echo));
    POLDER_TRY(router.get("/ws", polder::websocket::handler(echo_messages)));
    POLDER_TRY(router.get("/deflate", polder::websocket::handler(echo_messages, {.compresses = true})));
    if (!root.empty() && polder::this_host() == polder::Host::wasihttp) {
      std::fputs("http_server: a wasi:http service has no files, so it serves only the other routes\n", stderr);
    } else if (!root.empty()) {
      POLDER_TRY_ASSIGN(auto files, http::static_files(root));
      POLDER_TRY(router.get("/{path...}", std::move(files)));
    }

    http::ServerOptions options;
    if (!key.empty()) {
      POLDER_TRY_ASSIGN(const auto identity, polder::tls::Identity::load(certificates, key));
      POLDER_TRY_ASSIGN(options.secure, polder::tls::Server::make({identity}));
    }
    return example::listen_until_signalled(
        address, [&](polder::TcpListener& listener) { return http::serve(listener, router, options); });
  });
}
