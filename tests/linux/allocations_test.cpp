#include <array>
#include <filesystem>
#include <string>

#include "tests/support/failing_allocations.hpp"
#include "tests/support/support.hpp"

namespace polder::testing {
namespace {

std::ptrdiff_t open_descriptors() { return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {}); }

// The patience is for a hang, and no run should need it.
Result<> exchange_with(std::string_view address) {
  return with_timeout(30s, [&]() -> Result<> {
    POLDER_TRY_ASSIGN(TcpStream client, dial(address));
    POLDER_TRY(client.write_all("ping\n"));
    BufferedReader reader(client);
    POLDER_TRY_ASSIGN(const auto line, reader.read_line());
    if (line != "ping") return fail(Errc::unexpected_end);
    return {};
  });
}

// A client either runs out itself, or loses its connection because the server did.
void expect_only_a_shortage(const Result<>& outcome) {
  if (outcome) return;
  const Errc code = outcome.error().code();
  EXPECT_TRUE(code == Errc::out_of_memory || code == Errc::connection_reset || code == Errc::unexpected_end ||
              code == Errc::broken_pipe)
      << outcome.error().message();
}

const ServeOptions quiet{.on_error = [](const Error& error) { EXPECT_NE(error.code(), Errc::exception); }};

FIBER_TEST(FailingAllocations, FailOneConnectionAndLeaveTheServerWhole) {
  TcpListener listener = must(listen("127.0.0.1:0"));
  auto server = must(spawn([&] { return serve(listener, echo, quiet); }));
  const std::string address = listener.address().to_string();
  const std::ptrdiff_t descriptors = open_descriptors();
  wait_until_parked("watchdog");
  const std::uint64_t fibers = counters().fibers;
  const auto check = [&](const Result<>& outcome) {
    expect_only_a_shortage(outcome);
    must(exchange_with(address));
    wait_until([&] { return counters().fibers <= fibers && open_descriptors() == descriptors; });
  };
  EXPECT_GT(for_each_failing_allocation([&] { return exchange_with(address); }, check), 8);
  listener.close();
  EXPECT_TRUE(server.join());
}

TEST(FailingAllocations, FailOnlyADialByName) {
  const auto resolver = [](const std::string&, Family) {
    return Result<std::vector<Address>>({*Address::parse("127.0.0.1:0")});
  };
  run_test(
      [] {
        const TcpListener listener = must(listen("127.0.0.1:0"));
        const std::string address = "a-rather-long-name.test:" + std::to_string(listener.address().port());
        const auto scenario = [&]() -> Result<> {
          POLDER_TRY(resolve(address));
          POLDER_TRY(dial(address));
          return {};
        };
        const auto check = [&](const Result<>& outcome) {
          expect_only_a_shortage(outcome);
          must(dial(address));
        };
        EXPECT_GT(for_each_failing_allocation(scenario, check), 20);
      },
      {.resolver = resolver});
}

// From the runtime's start, through a timer, a file and a request, to a shutdown that cancels a connection.
Result<> live_a_whole_life(const std::string& path) {
  POLDER_TRY(sleep(1us));
  POLDER_TRY_ASSIGN(File file, File::open(path, OpenMode::update));
  POLDER_TRY(file.write_all("text"));
  Channel<Error> mail(1);
  POLDER_TRY(mail.send(Error(Errc::other)));

  POLDER_TRY_ASSIGN(TcpListener listener, listen("127.0.0.1:0"));
  POLDER_TRY_ASSIGN(auto server,
                    spawn([&] { return serve(listener, echo, {.grace = 1ms, .on_error = [](const Error&) {}}); }));
  POLDER_TRY_ASSIGN(TcpStream client, dial(listener.address()));
  POLDER_TRY(client.write_all("x"));
  std::array<std::byte, 1> answer{};
  POLDER_TRY(client.read_exactly(answer));
  listener.close();
  return server.join();
}

TEST(FailingAllocations, FailARunOrItsShutdownAndLeakNothing) {
  const std::string path = scratch_directory() + "/file";
  const std::ptrdiff_t descriptors = open_descriptors();
  Runtime runtime({.processors = 2});
  const auto scenario = [&] { return runtime.run([&] { return live_a_whole_life(path); }); };
  const auto check = [&](const Result<>& outcome) {
    expect_only_a_shortage(outcome);
    EXPECT_EQ(open_descriptors(), descriptors);
  };
  EXPECT_GT(for_each_failing_allocation(scenario, check), 40);
}

TEST(FailingAllocations, CostAnErrorOnlyItsWords) {
  const auto scenario = [] {
    const Error error = Error(Errc::broken_pipe, "gone").after(9).during("write").because(Error(Errc::closed));
    return error == Errc::broken_pipe && error.transferred() == 9 ? Result<>() : fail(Errc::other);
  };
  for_each_failing_allocation(scenario, [](const Result<>& outcome) { EXPECT_TRUE(outcome); });
}

}  // namespace
}  // namespace polder::testing
