// Polder's side of the benchmarks of protocols. `peers/go/services.go` mirrors it.
//
// usage: services http|udp|udp-batch PORT, services https PORT CERTIFICATE KEY, or services tcp-proxy UPSTREAM_PORT
// PORT
#include <array>
#include <polder/http.hpp>
#include <polder/polder.hpp>
#include <polder/tls.hpp>
#include <polder/websocket.hpp>
#include <vector>

namespace {

using namespace polder;
using http::Request;
using http::Response;

template <class Pass>
Result<> pass_on_messages(websocket::Socket& socket, Pass pass) {
  for (;;) {
    POLDER_TRY_ASSIGN(const auto message, socket.receive());
    if (!message) return {};
    POLDER_TRY(pass(*message));
  }
}

Result<> serve_http(const std::string& address, const http::ServerOptions& options) {
  websocket::Room room;
  const http::Client client;
  const std::string mebibyte(std::size_t{1} << 20U, 'x');
  http::Router router;
  POLDER_TRY(router.get("/hello", [](Request&, Response& response) { return response.send("Hello, World!"); }));
  POLDER_TRY(router.get("/mebibyte", [&](Request&, Response& response) { return response.send(mebibyte); }));
  POLDER_TRY(router.get("/fetch/{port}", [&](Request& request, Response& response) -> Result<> {
    POLDER_TRY_ASSIGN(auto reply,
                      client.get("http://127.0.0.1:" + std::string(request.parameter("port")) + "/mebibyte"));
    POLDER_TRY_ASSIGN(const std::string body, reply.read_body());
    return response.send(std::to_string(body.size()));
  }));
  POLDER_TRY(router.get("/ws", websocket::handler([](Request&, websocket::Socket& socket) {
                          return pass_on_messages(socket, [&](const websocket::Message& each) {
                            return socket.send(each.data, each.kind);
                          });
                        })));
  POLDER_TRY(router.get("/room", websocket::handler([&](Request&, websocket::Socket& socket) -> Result<> {
                          POLDER_TRY(room.join(socket));
                          return pass_on_messages(
                              socket, [&](const websocket::Message& each) { return room.broadcast(each.data); });
                        })));
  return http::serve(address, router, options);
}

Result<> forward(Stream& from, Stream& to) {
  POLDER_TRY(copy(from, to));
  return to.close_write();
}

Result<> echo_datagrams(UdpSocket& socket) {
  for (std::array<std::byte, 2048> buffer{};;) {
    POLDER_TRY_ASSIGN(const Datagram datagram, socket.receive_from(buffer));
    POLDER_TRY(socket.send_to(std::span(buffer).first(datagram.size), datagram.sender));
  }
}

Result<> echo_batches(UdpSocket& socket) {
  std::vector<std::array<std::byte, 2048>> buffers(32);
  std::vector<IncomingDatagram> incoming(buffers.size());
  for (std::size_t index = 0; index < buffers.size(); ++index) incoming[index].buffer = buffers[index];
  for (std::vector<OutgoingDatagram> outgoing;; outgoing.clear()) {
    POLDER_TRY_ASSIGN(const std::size_t count, socket.receive_batch(incoming));
    for (const IncomingDatagram& each : std::span(incoming).first(count))
      outgoing.push_back({each.bytes(), each.sender});
    POLDER_TRY(socket.send_batch(outgoing));
  }
}

Result<> serve_as(const std::vector<std::string>& words) {
  const std::string host = "127.0.0.1:";
  if (words[0] == "tcp-proxy") {
    return serve(host + words.at(2), [&](TcpStream client) -> Result<> {
      POLDER_TRY_ASSIGN(TcpStream upstream, dial(host + words[1]));
      POLDER_TRY_ASSIGN(auto request, spawn([&] { return forward(client, upstream); }));
      POLDER_TRY(forward(upstream, client));
      return request.join();
    });
  }
  if (words[0].starts_with("udp")) {
    POLDER_TRY_ASSIGN(UdpSocket socket, bind_udp(host + words[1]));
    POLDER_TRY_ASSIGN(const TcpListener sign_of_life, listen(host + words[1]));
    return words[0] == "udp" ? echo_datagrams(socket) : echo_batches(socket);
  }
  http::ServerOptions options;
  if (words[0] == "https") {
    POLDER_TRY_ASSIGN(const auto identity, tls::Identity::load(words.at(2), words.at(3)));
    POLDER_TRY_ASSIGN(options.secure, tls::Server::make({identity}));
  }
  return serve_http(host + words[1], options);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 3) return std::puts("usage: services http|https|udp|udp-batch|tcp-proxy ARGUMENT..."), 2;
  return run([&] { return serve_as({argv + 1, argv + argc}); });
}
