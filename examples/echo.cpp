// Sends every byte back. This one source serves natively, in Wasmtime and in a browser tab.
#include <array>
#include <polder/polder.hpp>

#include "server.hpp"

namespace {

polder::Result<> echo(polder::TcpStream peer) {
  std::array<std::byte, 1024> buffer;
  for (;;) {
    POLDER_TRY_ASSIGN(const auto count, peer.read(buffer));  // Parks this fiber only.
    if (count == 0) return {};
    POLDER_TRY(peer.write_all(std::span(buffer).first(count)));
  }
}

}  // namespace

int main(int argc, char** argv) {
  std::string address;
  example::parse_command_line(argc, argv, "echo: sends every byte back", {example::listen_flag(address)});
  return example::run_server(address, echo);
}
