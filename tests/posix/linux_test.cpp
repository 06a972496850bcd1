// What only Linux has: other kinds of descriptor, other threads, and glibc's own names.
#include <pty.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include <array>
#include <csetjmp>
#include <csignal>
#include <thread>

#include "tests/posix/support.hpp"

// NOLINTBEGIN(bugprone-reserved-identifier, readability-inconsistent-declaration-parameter-name)
extern "C" ssize_t __read_chk(int, void*, size_t, size_t);
extern "C" ssize_t __recv_chk(int, void*, size_t, size_t, int);
extern "C" int __poll_chk(pollfd*, nfds_t, int, size_t);
// Some tests close a descriptor under a call that waits for it, which ThreadSanitizer takes for a race.
extern "C" const char* __tsan_default_suppressions() { return "race_top:_close$\nrace_top:_dup2$"; }
// NOLINTEND(bugprone-reserved-identifier, readability-inconsistent-declaration-parameter-name)

namespace polder::testing {
namespace {

std::pair<Open, Open> new_pipe() {
  std::array<int, 2> ends{};
  EXPECT_EQ(pipe(ends.data()), 0);
  return {Open(ends[0]), Open(ends[1])};
}

FIBER_TEST_WITH(one_thread, Linux, OutsideCooperativeACallStillBlocksTheThread) {
  auto beside = park_in([] { return ::sleep(3600); });
  bool other_has_run = false;
  const auto other = must(spawn([&] { other_has_run = true; }));
  EXPECT_EQ(with_timeout(1ms, [] { return usleep(5000) + poll(nullptr, 0, 5); }), 0);
  EXPECT_FALSE(other_has_run);
}

FIBER_TEST(Linux, TheCallKeepsItsThreadAndHasAThreadsStack) {
  Group group;
  for (int index = 0; index < 20; ++index) {
    must(group.spawn([] {
      return cooperative([] {
        std::array<volatile char, std::size_t{7} << 20U> large;
        large.front() = 1;
        const long thread = syscall(SYS_gettid);
        for (int round = 0; round < 50; ++round) {
          usleep(100);
          ASSERT_EQ(syscall(SYS_gettid), thread);
        }
      });
    }));
  }
  must(group.join());
}

FIBER_TEST(Linux, APipeCarriesMoreThanItHolds) {
  auto ends = new_pipe();
  const std::string sent = pattern(300'000);
  auto writer = park_in([&] { return write(ends.second, sent.data(), sent.size()); });
  std::string received(sent.size(), '\0');
  for (std::size_t done = 0; done < sent.size();) {
    const ssize_t count = must(cooperative([&] { return read(ends.first, &received[done], sent.size() - done); }));
    ASSERT_GT(count, 0);
    done += static_cast<std::size_t>(count);
  }
  EXPECT_EQ(must(writer.join()), std::ssize(sent));
  EXPECT_TRUE(received == sent);
  EXPECT_EQ(outcome(read(ends.second, received.data(), 1)), -EBADF);
}

COOPERATIVE_TEST(Linux, ALibrarysOwnEpollParks) {
  const Open epoll(epoll_create1(0));
  const Open counter(eventfd(0, 0));
  epoll_event event{.events = EPOLLIN, .data = {.u64 = 7}};
  ASSERT_EQ(epoll_ctl(epoll, EPOLL_CTL_ADD, counter, &event), 0);
  epoll_event seen{};
  auto waiter = park_in([&] { return epoll_wait(epoll, &seen, 1, -1); });
  const std::uint64_t one = 1;
  EXPECT_EQ(write(counter, &one, sizeof one), 8);
  EXPECT_EQ(must(waiter.join()), 1);
  EXPECT_TRUE(seen.data.u64 == 7);
}

COOPERATIVE_TEST(Linux, FortifiedCallsPark) {
  const auto ends = connected_sockets();
  char byte = 0;
  pollfd request{ends.first, POLLIN, 0};
  const std::vector<std::function<long()>> calls{[&] { return __read_chk(ends.first, &byte, 1, 1); },
                                                 [&] { return __recv_chk(ends.first, &byte, 1, 1, 0); },
                                                 [&] { return __poll_chk(&request, 1, -1, sizeof request); }};
  for (const auto& call : calls) {
    auto task = park_in(call);
    ASSERT_EQ(write(ends.second, "a", 1), 1);
    EXPECT_EQ(must(task.join()), 1);
  }
}

COOPERATIVE_TEST(Linux, ANumberMayBeClosedUnseenAndReused) {
  for (int round = 0; round < 3; ++round) {
    auto ends = connected_sockets();
    char byte = 0;
    auto reader = park_in([&] { return read(ends.first, &byte, 1); });
    ASSERT_EQ(write(ends.second, "a", 1), 1);
    EXPECT_EQ(must(reader.join()), 1);
    EXPECT_EQ(poll(std::array{pollfd{ends.first, POLLIN, 0}}.data(), 1, 1), 0);
    std::fclose(fdopen(std::exchange(ends.first.number, -1), "r"));
  }
}

COOPERATIVE_TEST(Linux, AnotherThreadMayWriteShutDownOrClose) {
  auto ends = connected_sockets();
  const int number = ends.first;
  const auto read_while = [&](const std::function<void()>& act) {
    auto reader = park_in([number] {
      char byte = 0;
      return outcome(read(number, &byte, 1));
    });
    const std::jthread thread(act);
    return must(reader.join());
  };
  EXPECT_EQ(read_while([&] { EXPECT_EQ(write(ends.second, "a", 1), 1); }), 1);
  const Open duplicate(dup(number));
  EXPECT_EQ(read_while([&] { ends.first.close(); }), -EBADF);
  const Open again(dup2(duplicate, number));
  EXPECT_EQ(read_while([&] { shutdown(duplicate, SHUT_RD); }), 0);
}

COOPERATIVE_TEST(Linux, ConnectWaitsForRoomInAUnixBacklog) {
  const Open listener(socket(AF_UNIX, SOCK_STREAM, 0));
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  auto* const name = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  ASSERT_EQ(bind(listener, name, sizeof(sa_family_t)), 0);  // The kernel picks a name.
  ASSERT_EQ(getsockname(listener, name, &size), 0);
  ASSERT_EQ(::listen(listener, 0), 0);
  const auto join = [&] { return connect(Open(socket(AF_UNIX, SOCK_STREAM, 0)), name, size); };
  ASSERT_EQ(join(), 0);
  auto second = park_in(join);
  const Open first(accept(listener, nullptr, nullptr));
  EXPECT_EQ(must(second.join()), 0);
}

COOPERATIVE_TEST(Linux, BatchesOfDatagramsPark) {
  const Open server = bound_socket(SOCK_DGRAM);
  const Open client(socket(AF_INET, SOCK_DGRAM, 0));
  ASSERT_EQ(connect_to_socket(client, server), 0);
  std::array<char, 2> bytes{};
  iovec received{bytes.data(), 1};
  iovec sent{&bytes[1], 1};
  std::array<mmsghdr, 2> in{};
  std::array<mmsghdr, 2> out{};
  in.fill({.msg_hdr = {.msg_iov = &received, .msg_iovlen = 1}});
  out.fill({.msg_hdr = {.msg_iov = &sent, .msg_iovlen = 1}});
  auto receiver = park_in([&] { return recvmmsg(server, in.data(), 2, 0, nullptr); });
  EXPECT_EQ(sendmmsg(client, out.data(), 2, 0), 2);
  EXPECT_EQ(must(receiver.join()), 2);
}

COOPERATIVE_TEST(Linux, ASocketThatIsAlwaysReadyStarvesNobodyAndCanBeCancelled) {
  const Open sink = bound_socket(SOCK_DGRAM);
  const Open sender(socket(AF_INET, SOCK_DGRAM, 0));
  ASSERT_EQ(connect_to_socket(sender, sink), 0);
  std::atomic<int> sent = 0;
  auto task = must(spawn([&] {
    return in_call([&] {
      while (send(sender, "a", 1, 0) == 1) ++sent;
    });
  }));
  wait_until([&] { return sent != 0; });
  task.cancel();
  EXPECT_TRUE(fails_with(task.join(), Errc::cancelled));
}

COOPERATIVE_TEST(Linux, PoldersOwnCallsWorkInside) {
  auto ends = tcp_pair();
  auto reader = park_in([&] { return ends.first.wait_readable(); });
  must(ends.second.write_all("a"));
  EXPECT_TRUE(must(reader.join()));
  EXPECT_EQ(must(blocking([] { return usleep(1); })), 0);
}

COOPERATIVE_TEST(Linux, AReadThatWouldNotWaitOnAThreadDoesNot) {
  char byte = 0;
  std::array<int, 2> terminal{};
  termios settings{};  // With `VMIN` at zero.
  ASSERT_EQ(openpty(terminal.data(), &terminal[1], nullptr, &settings, nullptr), 0);
  const Open master(terminal[0]);
  EXPECT_EQ(read(Open(terminal[1]), &byte, 1), 0);

  const std::string path = ::testing::TempDir() + "polder-fifo-" + std::to_string(getpid());
  ASSERT_EQ(mkfifo(path.c_str(), 0600), 0);
  const Open never_written(open(path.c_str(), O_RDONLY | O_NONBLOCK));
  unlink(path.c_str());
  fcntl(never_written, F_SETFL, 0);
  EXPECT_EQ(read(never_written, &byte, 1), 0);
}

COOPERATIVE_TEST(Linux, AWaitNeedsNoNewDescriptor) {
  const auto ends = connected_sockets();
  rlimit usual{};
  getrlimit(RLIMIT_NOFILE, &usual);
  const rlimit none{3, usual.rlim_max};
  setrlimit(RLIMIT_NOFILE, &none);
  char byte = 0;
  const Result<long> count = with_timeout(5ms, [&] { return outcome(read(ends.first, &byte, 1)); });
  setrlimit(RLIMIT_NOFILE, &usual);
  EXPECT_EQ(count, -ECANCELED);
}

COOPERATIVE_TEST(Linux, SelectTakesACountBeyondItsSets) {
  if (std::getenv("POLDER_UNDER_QEMU")) GTEST_SKIP() << "qemu 7 aborts for a count above FD_SETSIZE";
  const auto ends = connected_sockets();
  std::vector<fd_set> set(64);
  FD_SET(ends.first.number, set.data());
  timeval limit{.tv_sec = 60, .tv_usec = 0};
  EXPECT_EQ(::select(1 << 20, nullptr, set.data(), nullptr, &limit), 1);
}

COOPERATIVE_TEST(Linux, ACancelOnlyNudgesAnEventLoop) {
  const Open epoll(epoll_create1(0));
  const Open counter(eventfd(0, 0));
  epoll_event event{.events = EPOLLIN, .data = {}};
  ASSERT_EQ(epoll_ctl(epoll, EPOLL_CTL_ADD, counter, &event), 0);
  const auto wait = [&] { return outcome(epoll_pwait(epoll, &event, 1, -1, nullptr)); };
  EXPECT_TRUE(fails_with(with_timeout(1ms, [&] { return in_call(wait); }), Errc::timed_out));

  Semaphore nudged;
  auto loop = park_in([&] {
    EXPECT_EQ(wait(), -EINTR);
    nudged.release();
    return wait();
  });
  loop.cancel();
  must(nudged.acquire());
  ASSERT_EQ(eventfd_write(counter, 1), 0);
  EXPECT_EQ(must(loop.join()), 1);
}

COOPERATIVE_TEST(Linux, ACallThatIgnoresItsCancelDoesNotSpin) {
  int tries = 0;
  const auto insist = [&] {
    for (const Deadline end = 100ms; !end.has_passed(); ++tries) poll(nullptr, 0, 1000);
  };
  EXPECT_TRUE(fails_with(with_timeout(1ms, [&] { return in_call(insist); }), Errc::timed_out));
  EXPECT_LT(tries, 100);
}

COOPERATIVE_TEST(Linux, ACancelledCallMayStillSayGoodbye) {
  const auto ends = connected_sockets();
  char byte = 0;
  auto call = park_in([&] { EXPECT_TRUE(read(ends.first, &byte, 1) < 0 && write(ends.first, "x", 1) == 1); });
  call.cancel();
  EXPECT_TRUE(fails_with(call.join(), Errc::cancelled));
  EXPECT_EQ(read(ends.second, &byte, 1), 1);
}

COOPERATIVE_TEST(Linux, ATimeoutEndsAWriteThatHasBegun) {
  const auto ends = connected_sockets();
  const std::string flood(std::size_t{48} << 20U, 'x');
  const auto write_all = [&] { return write(ends.first, flood.data(), flood.size()); };
  EXPECT_TRUE(fails_with(with_timeout(20ms, [&] { return in_call(write_all); }), Errc::timed_out));
}

COOPERATIVE_TEST(Linux, ATimeoutEndsALongWriteThoughTheCallBlocksASignal) {
  if (calls_share_threads) return;  // There a pipe holds the thread.
  const auto ends = new_pipe();
  const std::string flood(std::size_t{1} << 20U, 'x');
  sigset_t one;
  sigemptyset(&one);
  sigaddset(&one, SIGUSR2);
  pthread_sigmask(SIG_BLOCK, &one, nullptr);
  const auto write_all = [&] { return write(ends.second, flood.data(), flood.size()); };
  EXPECT_TRUE(fails_with(with_timeout(5ms, [&] { return in_call(write_all); }), Errc::timed_out));
  pthread_sigmask(SIG_UNBLOCK, &one, nullptr);
}

COOPERATIVE_TEST(Linux, AResetDuringALongSendIsNotLost) {
  auto ends = connected_sockets();
  const std::string flood(std::size_t{48} << 20U, 'x');
  auto sender = park_in([&] { return outcome(send(ends.first, flood.data(), flood.size(), 0)); });
  ends.second.close();
  const long sent = must(sender.join());
  EXPECT_EQ(sent < 0 ? sent : outcome(send(ends.first, "x", 1, MSG_NOSIGNAL)), -ECONNRESET);
}

FIBER_TEST(Linux, ASignalHandlerMayJumpOutOfAWait) {
  static sigjmp_buf place;
  const auto before = std::signal(SIGUSR1, [](int) { siglongjmp(place, 1); });  // NOLINT
  const auto ends = new_pipe();
  std::atomic<pthread_t> thread{};
  auto call = spawn_parked([&] {
    return cooperative([&] {
      thread = pthread_self();
      if (sigsetjmp(place, 1) == 0) poll(nullptr, 0, -1);  // NOLINT
      must(sleep(1ms));
      char byte = 0;
      return with_timeout(1ms, [&] { return outcome(read(ends.first, &byte, 1)); });
    });
  });
  pthread_kill(thread, SIGUSR1);
  EXPECT_EQ(must(call.join()), -ECANCELED);
  std::signal(SIGUSR1, before);
}

int handlers_socket = -1;

COOPERATIVE_TEST(Linux, ASignalHandlerMayWrite) {
  const Open sink = bound_socket(SOCK_DGRAM);
  const Open sender(socket(AF_INET, SOCK_DGRAM, 0));
  ASSERT_EQ(connect_to_socket(sender, sink), 0);
  handlers_socket = sender;
  static std::atomic<int> written;
  written = 0;
  const auto before = std::signal(SIGUSR1, [](int) { written += static_cast<int>(write(handlers_socket, "x", 1)); });
  {
    const std::jthread storm([thread = pthread_self()] {
      while (written < 1000 && pthread_kill(thread, SIGUSR1) == 0) usleep(20);
    });
    while (written < 1000) must(with_timeout(1h, [] { return usleep(10), yield(); }));
  }
  std::signal(SIGUSR1, before);
}

// Cancels and timeouts that come just before, in and just after the system call.
FIBER_TEST_WITH(several_processors, Linux, NoCancelIsLostAndNoSignalIsLeftOver) {
  Group group;
  for (unsigned index = 0; index < 8; ++index) {
    must(group.spawn([index] {
      const auto ends = new_pipe();
      const auto read_byte = [&] {
        char byte = 0;
        EXPECT_EQ(outcome(read(ends.first, &byte, 1)), -ECANCELED);
        const timespec moment{.tv_sec = 0, .tv_nsec = 10'000};
        EXPECT_EQ(syscall(SYS_nanosleep, &moment, nullptr), 0);
      };
      for (unsigned round = 0; round < 200; ++round) {
        const auto delay = 1us * ((round + index) % 100);
        EXPECT_FALSE(round % 2 == 0
                         ? with_timeout(delay, [&] { return cooperative(read_byte); })
                         : with_watcher([&] { return sleep(delay); }, [&] { return cooperative(read_byte); }));
      }
    }));
  }
  must(group.join());
}

}  // namespace
}  // namespace polder::testing
