#include <cstdio>
#include <polder/polder.hpp>

#include "service.hpp"

int main(int argc, char** argv) {
  return polder::run([&]() -> polder::Result<> {
    POLDER_TRY_ASSIGN(auto listener, polder::listen(argc > 1 ? argv[1] : "127.0.0.1:9000"));
    // A wasi:http host chooses the address, and prints it.
    if (polder::this_host() != polder::Host::wasihttp)
      std::printf("listening on %s\n", listener.address().to_string().c_str());
    std::fflush(stdout);
    return serve_mailbox(listener);
  });
}
