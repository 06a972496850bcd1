#include <sys/mman.h>
#include <sys/resource.h>
#include <atomic>
#include <vector>

#include "backends/epoll/epoll_poller.hpp"
#include "backends/posix/posix_network.hpp"
#include "native/sanitizers.hpp"
#include "tests/native/raw_socket.hpp"
#include "tests/support/support.hpp"

namespace {
std::atomic<std::size_t> longest_recv = SIZE_MAX;
std::atomic<int> next_recv_error = 0;
}  // namespace

// The linker sends the library's `recv` here, so that a test can fail a read, or cut it short as a signal would.
// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" ssize_t __real_recv(int socket, void* into, std::size_t size, int flags);
extern "C" ssize_t __wrap_recv(int socket, void* into, std::size_t size, int flags) {
  if (const int error = next_recv_error.exchange(0)) {
    errno = error;
    return -1;
  }
  return __real_recv(socket, into, std::min(size, longest_recv.load()), flags);
}
// NOLINTEND(bugprone-reserved-identifier)

namespace polder::testing {
namespace {

/// The real poller, which also shows the test each descriptor that it registers.
struct ObservedEpoll final : detail::EpollPoller {
  Result<> watch(int descriptor, detail::PollDesc& desc) override {
    last_descriptor = descriptor;
    last_desc = &desc;
    return EpollPoller::watch(descriptor, desc);
  }

  int last_descriptor = -1;
  detail::PollDesc* last_desc = nullptr;
};

void run_observed(const std::function<void(ObservedEpoll&)>& body) {
  const auto network =
      std::make_shared<detail::PosixNetwork>(must(detail::PosixNetwork::open_pollers<ObservedEpoll>(1)));
  run_test([&] { body(static_cast<ObservedEpoll&>(network->poller(0))); },
           {.one_thread = true, .backend = detail::Access::make<Backend>(network)});
}

// Fills the listener's backlog, so that the kernel ignores the next client for now.
std::vector<TcpStream> clog(const TcpListener& listener) {
  for (std::vector<TcpStream> waiting;;) {
    Result<TcpStream> client = with_timeout(200ms, [&] { return dial(listener.address()); });
    if (!client) return waiting;
    waiting.push_back(*std::move(client));
  }
}

TEST(Epoll, ASpuriousEventDoesNotFinishADial) {
  run_observed([](ObservedEpoll& epoll) {
    TcpListener listener = must(listen("127.0.0.1:0", {.backlog = 1}));
    const std::vector<TcpStream> waiting = clog(listener);
    auto dialler = spawn_parked([&] { return dial(listener.address()); });
    {
      detail::WakeList woken;
      epoll.last_desc->notify({.write = true}, woken);
      EXPECT_EQ(woken.size(), 1U);
    }
    must(yield());
    EXPECT_FALSE(dialler.is_done());
    for (std::size_t index = 0; index < waiting.size(); ++index) must(listener.accept());
    EXPECT_EQ(must(must(dialler.join()).peer_address()), listener.address());
  });
}

TEST(Epoll, ADuplicateOfAClosedSocketCausesNoWakeUps) {
  run_observed([](ObservedEpoll& epoll) {
    TcpListener listener = must(listen("127.0.0.1:0"));
    const detail::Descriptor client = connect_raw(listener);
    TcpStream server = must(listener.accept());
    const detail::PollDesc& desc = *epoll.last_desc;
    const detail::Descriptor duplicate(dup(epoll.last_descriptor));
    server.close();

    // The record is still this stream's, so any event would mark it.
    ASSERT_EQ(shutdown(client.get(), SHUT_WR), 0);
    char byte = 0;
    ASSERT_EQ(recv(duplicate.get(), &byte, 1, 0), 0);
    wait_for_a_poll();
    EXPECT_FALSE(desc.saw_boundary());
  });
}

TEST(Epoll, ShortReadsAfterAHangUpLoseNothing) {
  run_observed([](ObservedEpoll& /*epoll*/) {
    auto pair = tcp_pair();
    const std::string whole = pattern(5000);
    auto reader = spawn_parked([&] { return read_to_end(pair.second); });
    must(pair.first.write_all(whole));
    pair.first.close();
    longest_recv = 7;
    EXPECT_TRUE(must(reader.join()) == whole);
    longest_recv = SIZE_MAX;
  });
}

TEST(Epoll, ADeadConnectionIsNotMistakenForATimeout) {
  run_observed([](ObservedEpoll& /*epoll*/) {
    auto pair = tcp_pair();
    next_recv_error = ETIMEDOUT;
    EXPECT_TRUE(fails_with(read_some(pair.first), Errc::connection_aborted, "stopped answering"));
  });
}

TEST(Dial, MovesOnWhenTheFirstAddressIsSilent) {
  const auto resolver = [](const std::string&, Family family) -> Result<std::vector<Address>> {
    return std::vector{must(Address::parse(family == Family::ipv6 ? "[::1]:0" : "127.0.0.1:0"))};
  };
  run_test(
      [] {
        if (!has_ipv6()) GTEST_SKIP() << "This machine has no ::1.";
        const TcpListener ipv4 = must(listen("127.0.0.1:0"));
        const std::string port = std::to_string(ipv4.address().port());
        const TcpListener ipv6 = must(listen("[::1]:" + port, {.backlog = 1}));
        const std::vector<TcpStream> waiting = clog(ipv6);
        EXPECT_EQ(must(must(dial("both.test:" + port)).peer_address()), ipv4.address());
      },
      {.resolver = resolver});
}

FIBER_TEST(Serve, RunningOutOfDescriptorsOnlyPausesAccepting) {
  TcpListener listener = must(listen("127.0.0.1:0"));
  TcpStream client = connect_to(listener);
  must(client.write_all("x"));
  rlimit normal{};
  ASSERT_EQ(getrlimit(RLIMIT_NOFILE, &normal), 0);
  Channel<Errc> reports(1);
  const ServeOptions options{.on_error = [&](const Error& error) {
    setrlimit(RLIMIT_NOFILE, &normal);
    static_cast<void>(reports.try_send(error.code()));
  }};

  // The lowest free number is the one that `accept` would get.
  const auto next_number = static_cast<rlim_t>(detail::Descriptor(dup(0)).get());
  const rlimit none_left{next_number, normal.rlim_max};
  ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &none_left), 0);
  const auto server = must(spawn([&] { return serve(listener, echo, options); }));
  EXPECT_EQ(must(reports.receive()), Errc::limit_reached);
  EXPECT_EQ(read_text(client, 1), "x");
}

#if !defined(POLDER_ASAN) && !defined(POLDER_TSAN)  // Their allocators end the program instead of throwing.
TEST(MemoryStream, AWriteThatRunsOutOfMemoryGivesUpItsTurn) {
  constexpr std::size_t size = std::size_t{1} << 30U;
  void* const zeros = mmap(nullptr, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  ASSERT_NE(zeros, MAP_FAILED);
  rlimit normal{};
  ASSERT_EQ(getrlimit(RLIMIT_AS, &normal), 0);
  const rlimit none_left{0, normal.rlim_max};
  // A simulation has no other thread, which could run out too.
  must(Simulation().run([&] {
    const auto ends = memory_stream_pair(size);
    ASSERT_EQ(setrlimit(RLIMIT_AS, &none_left), 0);
    const Result<> written = ends.first->write_all(Bytes(static_cast<std::byte*>(zeros), size));
    ASSERT_EQ(setrlimit(RLIMIT_AS, &normal), 0);
    EXPECT_TRUE(fails_with(written, Errc::out_of_memory));
    must(ends.first->write_all("x"));
    EXPECT_EQ(read_text(*ends.second, 1), "x");
  }));
  munmap(zeros, size);
}

FIBER_TEST(Serve, AClientWaitsWhileThereIsNoStackForIt) {
  TcpListener listener = must(listen("127.0.0.1:0"));
  TcpStream client = connect_to(listener);
  must(client.write_all("x"));
  rlimit normal{};
  ASSERT_EQ(getrlimit(RLIMIT_AS, &normal), 0);
  Channel<Errc> reports(1);
  const auto on_error = [&](const Error& error) {
    setrlimit(RLIMIT_AS, &normal);
    static_cast<void>(reports.try_send(error.code()));
  };
  const auto server = must(spawn([&] {
    const rlimit none_left{0, normal.rlim_max};
    setrlimit(RLIMIT_AS, &none_left);
    return serve(listener, echo, {.on_error = on_error, .fiber = {.stack_size = std::size_t{64} << 20U}});
  }));
  EXPECT_EQ(must(reports.receive()), Errc::out_of_memory);
  EXPECT_EQ(read_text(client, 1), "x");
}
#endif

}  // namespace
}  // namespace polder::testing
