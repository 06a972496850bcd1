// Forwards each connection to another address, half-closes included.
#include <polder/polder.hpp>

#include "server.hpp"

namespace {

using namespace std::chrono_literals;

polder::Result<> forward(polder::Stream& from, polder::Stream& to) {
  POLDER_TRY(polder::copy(from, to));
  return to.close_write();
}

polder::Result<> proxy(polder::TcpStream client, const std::string& target) {
  POLDER_TRY_ASSIGN(auto server, polder::with_timeout(10s, [&] { return polder::dial(target); }));
  // If the server stops reading, its answer may still be on the way, so only the answer's failure ends
  // both directions at once. If the client fails, the server sees the end of its input.
  POLDER_TRY_ASSIGN(auto request, polder::spawn([&] {
                      if (!forward(client, server)) static_cast<void>(server.close_write());
                    }));
  POLDER_TRY(forward(server, client));
  return request.join();
}

}  // namespace

int main(int argc, char** argv) {
  std::string address;
  std::string target;
  example::parse_command_line(
      argc, argv, "proxy: forwards TCP connections",
      {example::listen_flag(address), {"--to", "HOST:PORT", "where to connect", &target, true}});
  return polder::run([&]() -> polder::Result<> {
    if (!polder::supports(polder::Capability::dial)) return polder::unsupported(polder::Capability::dial);
    POLDER_TRY(polder::resolve(target));  // A mistake here should show now, not at the first client.
    return example::listen_until_signalled(address, [&](polder::TcpListener& listener) {
      return polder::serve(listener, [&](polder::TcpStream client) { return proxy(std::move(client), target); });
    });
  });
}
