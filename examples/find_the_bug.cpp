// Finds a timeout bug by simulation, and replays it from its seed.
//
// The client below retries a request that times out, on the same connection. That is the bug: the late
// answer to the first attempt then passes for the answer to the next question.
#include <cstdio>
#include <polder/polder.hpp>
#include <polder/simulation.hpp>
#include <string>

#include "command_line.hpp"

namespace {

using namespace std::chrono_literals;

polder::Result<> answer(polder::TcpStream peer) {
  polder::BufferedReader reader(peer);
  for (;;) {
    POLDER_TRY_ASSIGN(const auto account, reader.read_line());
    if (!account) return {};
    POLDER_TRY(peer.write_all("balance of " + std::string(*account) + "\n"));
  }
}

polder::Result<> ask_for_balances() {
  POLDER_TRY_ASSIGN(auto stream, polder::dial("10.0.0.1:7000"));
  polder::BufferedReader reader(stream);
  for (const std::string account : {"ada", "bob"}) {
    polder::Result<std::optional<std::string_view>> reply;
    do {
      POLDER_TRY(stream.write_all(account + "\n"));
      reply = polder::with_timeout(1min, [&] { return reader.read_line(); });
    } while (!reply && reply.error() == polder::Errc::timed_out);
    POLDER_TRY_ASSIGN(const auto line, std::move(reply));
    if (line != "balance of " + account) {
      return polder::fail(polder::Errc::protocol_error, account + " was told the " + std::string(line.value_or("end")));
    }
  }
  return {};
}

// A round trip takes over a minute about once in 500.
polder::Result<> simulate(std::uint64_t seed, std::string* trace = nullptr) {
  polder::Simulation simulation({.seed = seed, .faults = {.most_latency = 31s}, .keeps_trace = trace != nullptr});
  polder::Result<> outcome = simulation.run([]() -> polder::Result<> {
    POLDER_TRY_ASSIGN(auto listener, polder::listen("10.0.0.1:7000"));
    POLDER_TRY_ASSIGN(const auto server, polder::spawn([&] { return polder::serve(listener, answer); }));
    return ask_for_balances();
  });
  if (trace) *trace = simulation.trace();
  return outcome;
}

}  // namespace

int main(int argc, char** argv) {
  example::parse_command_line(argc, argv, "find_the_bug: searches seeds for a planted timeout bug, and replays it", {});
  for (unsigned seed = 0; seed < 100'000; ++seed) {
    const polder::Result<> found = simulate(seed);
    if (found) continue;
    std::printf("seed %u fails: %s\n", seed, found.error().message().c_str());
    std::string trace;
    const polder::Result<> replayed = simulate(seed, &trace);
    std::printf("%sthe replay %s\n", trace.c_str(),
                replayed ? "passes" : ("fails: " + replayed.error().message()).c_str());
    return 0;
  }
  std::printf("no seed fails\n");
  return 1;
}
