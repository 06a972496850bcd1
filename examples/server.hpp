// What the example servers share: `--listen`, the line that says where, and graceful shutdown.
#pragma once

#include <cstdio>
#include <polder/polder.hpp>
#include <string>

#include "command_line.hpp"

namespace example {

inline Flag listen_flag(std::string& address) {
  address = "127.0.0.1:9000";
  return {"--listen", "HOST:PORT", "where to listen", &address};
}

/// Listens, and calls `serve(listener)`. Where the host has signals, the first SIGINT or SIGTERM closes
/// the listener, which lets connections finish. A second one ends the program at once.
template <class Serve>
polder::Result<> listen_until_signalled(const std::string& address, Serve serve) {
  POLDER_TRY_ASSIGN(auto listener, polder::listen(address));
  polder::Group shutdown;
  if (auto signals = polder::watch_signals({polder::Signal::interrupt, polder::Signal::terminate})) {
    POLDER_TRY(shutdown.spawn(
        [&listener, watch = *std::move(signals)]() mutable {
          if (watch.wait()) listener.close();
        },
        {.name = "shutdown"}));
  }
  std::printf("listening on %s\n", listener.address().to_string().c_str());
  std::fflush(stdout);
  return serve(listener);
}

/// Runs a TCP server with a fiber for each connection, and gives the exit status.
inline int run_server(const std::string& address, const std::function<polder::Result<>(polder::TcpStream)>& handler) {
  return polder::run([&] {
    return listen_until_signalled(address,
                                  [&](polder::TcpListener& listener) { return polder::serve(listener, handler); });
  });
}

}  // namespace example
