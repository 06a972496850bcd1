// usage: signalled serve | handle | wait | spin
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <polder/http.hpp>
#include <polder/polder.hpp>

void say(const std::string& line) {
  std::puts(line.c_str());
  std::fflush(stdout);
}

// Its requests end only after the signal has come.
polder::Result<> serve() {
  POLDER_TRY_ASSIGN(auto listener, polder::listen("127.0.0.1:0"));
  POLDER_TRY_ASSIGN(auto signals, polder::watch_signals({polder::Signal::interrupt, polder::Signal::terminate}));
  polder::Group shutdown;
  POLDER_TRY(shutdown.spawn([&listener, watch = std::move(signals)]() mutable {
    if (watch.wait()) listener.close();
  }));
  say("ready on " + listener.address().to_string());
  return polder::http::serve(listener, [](auto& request, auto& response) -> polder::Result<> {
    POLDER_TRY(response.write("begun"));
    POLDER_TRY(response.flush());
    POLDER_TRY(request.wait_for_shutdown());
    return response.write(" and finished");
  });
}

volatile std::sig_atomic_t seen = 0;

int main(int, char** argv) {
  const std::string how = argv[1];
  sigset_t blocked;
  if (how == "serve") {
    // As a library does while it starts a thread.
    sigfillset(&blocked);
    sigprocmask(SIG_SETMASK, &blocked, &blocked);
    sigprocmask(SIG_SETMASK, &blocked, nullptr);
    return polder::run(serve);
  }
  sigemptyset(&blocked);
  if (how == "wait") sigaddset(&blocked, SIGHUP);
  sigprocmask(SIG_BLOCK, &blocked, nullptr);
  if (how == "handle") std::signal(SIGHUP, [](int number) { seen = number; });
  say("ready");
  int number = 0;
  if (how == "wait") sigwait(&blocked, &number);
  while (seen + number == 0) {
    if (how == "handle") pause();
  }
  say("signal " + std::to_string(seen + number));
}
