#include "../../../examples/server.hpp"
#include "interop.hpp"

int main(int argc, char** argv) {
  std::string address;
  std::string url;
  example::parse_command_line(argc, argv, "grpc_interop: serves gRPC's interoperability tests, or runs them",
                              {example::listen_flag(address), {"--to", "URL", "be the client of this server", &url}});
  return polder::run(
      [&] { return url.empty() ? example::listen_until_signalled(address, interop::serve) : interop::call(url); });
}
