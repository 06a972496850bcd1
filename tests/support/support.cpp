#include "tests/support/support.hpp"

#ifdef _WIN32
#include <direct.h>
#else
#include <sys/stat.h>
#endif

#include <cerrno>

namespace polder::testing {

namespace {
std::string scratch_root;
std::uint64_t seeds = 100;
}  // namespace

void for_each_seed(const std::function<void(Simulation&)>& check, SimulationOptions options) {
  options.stack_size = std::size_t{256} * 1024;
  for (options.seed = 0; options.seed < seeds; ++options.seed) {
    Simulation simulation(options);
    const Result<> ran = simulation.run([&] { check(simulation); });
    ASSERT_TRUE(ran && !::testing::Test::HasFailure())
        << "seed " << options.seed << " " << (ran ? "" : ran.error().message());
  }
}

std::string scratch_directory() {
  static int count = 0;
  for (;;) {
    const std::string path = scratch_root + "/" + std::to_string(++count);
#ifdef _WIN32
    if (_mkdir(path.c_str()) == 0) return path;
#else
    if (mkdir(path.c_str(), 0700) == 0) return path;
#endif
    if (errno != EEXIST) must(Result<>(fail(Error(static_cast<std::errc>(errno)).during("create", path))));
  }
}

TcpStream connect_to(const TcpListener& listener) {
  if (supports(Capability::dial)) return must(dial(listener.address()));
  // `tests/system/wasip1/suite.test.js` keeps a client waiting on the second granted listener. When
  // that one gets a byte, it connects to the first, and relays between the two.
  TcpListener switchboard = must(listen("127.0.0.1:0"));
  TcpStream line = must(switchboard.accept());
  must(line.write_all("?"));
  return line;
}

std::pair<TcpStream, TcpStream> tcp_pair() {
  TcpListener listener = must(listen("127.0.0.1:0"));
  TcpStream client = connect_to(listener);
  return {std::move(client), must(listener.accept())};
}

Result<> echo(TcpStream peer) {
  POLDER_TRY(copy(peer, peer));
  return {};
}

bool can_dial() {
  return has(Capability::dial, [] { return dial("127.0.0.1:1"); });
}

bool has_threads() {
  return has(Capability::threads, [] { return Runtime().start(); });
}

bool has_ipv6() {
  const Result<TcpListener> listener = listen("[::1]:0");
  // Any other failure is for the test to meet.
  return listener || (listener.error() != Errc::address_not_available && listener.error() != Errc::not_supported);
}

void wait_for_a_poll() {
  const std::uint64_t in_progress = counters().polls + 1;
  wait_until([&] { return counters().polls > in_progress; });
}

}  // namespace polder::testing

// After GoogleTest's own flags, `--root DIR` names a directory to write in. The default is the current one.
int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  const std::span arguments(argv, static_cast<std::size_t>(argc));
  polder::testing::scratch_root = ".";
  for (std::size_t index = 1; index + 1 < arguments.size(); ++index) {
    if (arguments[index] == std::string_view("--root")) polder::testing::scratch_root = arguments[index + 1];
    if (arguments[index] == std::string_view("--seeds")) polder::testing::seeds = std::stoull(arguments[index + 1]);
  }
  return RUN_ALL_TESTS();
}
