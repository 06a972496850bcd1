// What kqueue and the completion port each have their own way to get wrong.
#include <array>
#include <thread>
#include <vector>

#include "runtime/io/network.hpp"
#include "tests/support/support.hpp"

namespace polder::testing {
namespace {

TEST(Poller, AWakeEndsOneWaitWheneverItComes) {
  const auto network = must(detail::make_network(1));
  detail::Poller& poller = network->poller(0);
  detail::WakeList woken;
  for (const Duration timeout : {Duration::forever(), Duration(std::chrono::years(200))}) {
    poller.wake();
    poller.poll(timeout, woken);
    std::thread waker([&] { poller.wake(); });
    poller.poll(timeout, woken);
    waker.join();
  }
  // A wake that stayed set would end each of these at once.
  int polls = 0;
  for (const Time end = Clock::now() + 20ms; Clock::now() < end; ++polls) poller.poll(10ms, woken);
  EXPECT_LE(polls, 5);
}

FIBER_TEST(Poller, AStormOfCancelledReadsLeavesNoBufferWithTheKernel) {
  Group connections;
  for (unsigned seed = 1; seed <= 8; ++seed) {
    must(connections.spawn([seed] {
      auto pair = tcp_pair();
      const std::string whole = pattern(200, seed);
      std::string received;
      std::vector<std::byte> buffers(whole.size());
      for (std::size_t index = 0; index < whole.size(); ++index) {
        const auto slot = std::span(buffers).subspan(index, 1);
        auto reader = must(spawn([&] { return pair.second.read(slot); }));
        must(yield());
        if (index % 2 == 0) reader.cancel();
        must(pair.first.write_all(whole.substr(index, 1)));
        reader.cancel();
        const Result<std::size_t> count = reader.join();
        ASSERT_TRUE(count || count.error() == Errc::cancelled);
        received += count ? std::string(as_text(slot)) : read_text(pair.second, 1);
        slot[0] = {};
      }
      EXPECT_TRUE(received == whole);
      EXPECT_EQ(buffers, std::vector<std::byte>(whole.size()));
    }));
  }
  must(connections.join());
}

FIBER_TEST(Poller, AClientThatArrivesAsAcceptIsCancelledIsNotLost) {
  TcpListener listener = must(listen("127.0.0.1:0"));
  for (int round = 0; round < 200; ++round) {
    auto acceptor = spawn_parked([&] { return listener.accept(); });
    auto dialler = must(spawn([&] { return dial(listener.address()); }));
    for (int turn = 0; turn < round % 8; ++turn) must(sleep(50us));
    acceptor.cancel();
    Result<TcpStream> accepted = acceptor.join();
    ASSERT_TRUE(accepted || accepted.error() == Errc::cancelled);
    const TcpStream server = accepted ? *std::move(accepted) : must(listener.accept());
    ASSERT_EQ(must(server.peer_address()), must(must(dialler.join()).local_address()));
  }
}

FIBER_TEST(Poller, ClosingUnderAReadEndsTheConnectionWithoutAReset) {
  auto pair = tcp_pair();
  auto reader = spawn_parked([&] { return read_some(pair.first); });
  must(pair.first.write_all("goodbye"));
  pair.first.close();
  EXPECT_TRUE(fails_with(reader.join(), Errc::closed));
  EXPECT_EQ(read_to_end(pair.second), "goodbye");
}

// More than one batch, from sockets that became ready while nobody polled.
FIBER_TEST_WITH(one_thread, Poller, ABacklogOfEventsIsDeliveredWhole) {
  TcpListener listener = must(listen("127.0.0.1:0"));
  std::vector<TcpStream> clients;
  Group readers;
  for (int index = 0; index < 600; ++index) {
    clients.push_back(connect_to(listener));
    const auto read = [](TcpStream server) { EXPECT_EQ(read_to_end(server), ""); };
    must(readers.spawn([read, server = must(listener.accept())]() mutable { read(std::move(server)); }));
  }
  must(yield());
  clients.clear();
  must(readers.join());
}

TEST(Poller, StoppingARuntimeWaitsForItsOperations) {
  std::array<std::byte, 4> buffer{};
  std::pair<TcpStream, TcpStream> pair;
  run_test([&] {
    pair = tcp_pair();
    const auto reader = spawn_parked([&] { return pair.first.read(buffer); });
  });
  // The sockets outlast their poller's last poll, and can still be closed.
  must(pair.second.close_write());
  pair.first.close();
  EXPECT_EQ(buffer, decltype(buffer){});
}

}  // namespace
}  // namespace polder::testing
