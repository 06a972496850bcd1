// The C library's calls inside `cooperative`, on Linux and on wasm.
#include <netdb.h>
#include <sys/ioctl.h>
#include <sys/select.h>
#include <sys/uio.h>

#include <array>

#include "tests/posix/support.hpp"

namespace polder::testing {
namespace {

// More than any host's buffers hold.
std::string flood() { return std::string(std::size_t{48} << 20U, 'x'); }

COOPERATIVE_TEST(Sockets, AcceptAndReadParkOnlyTheFiber) {
  const Open listener = listening_socket();
  auto server = park_in([&] { return read_byte(Open(accept(listener, nullptr, nullptr))); });
  const Open client(socket(AF_INET, SOCK_STREAM, 0));
  ASSERT_EQ(connect_to_socket(client, listener), 0);
  EXPECT_EQ(outcome(connect_to_socket(client, listener)), -EISCONN);
  EXPECT_EQ(write(client, "a", 1), 1);
  EXPECT_EQ(must(server.join()), 'a');
  EXPECT_EQ(read_byte(client), 0);
}

TEST(Sockets, WorkOutsideARun) {
  const auto [near, far] = connected_sockets();
  EXPECT_EQ(write(near, "a", 1), 1);
  EXPECT_EQ(read_byte(far), 'a');
}

COOPERATIVE_TEST(Sockets, ABlockingWriteSendsEverything) {
  const auto ends = connected_sockets();
  std::string sent = pattern(std::size_t{12} << 20U);
  const std::array pieces{iovec{sent.data(), 5}, iovec{nullptr, 0}, iovec{&sent[5], sent.size() - 5}};
  auto writer = park_in([&] { return writev(ends.first, pieces.data(), 3); });
  std::string received(sent.size(), '\0');
  EXPECT_EQ(recv(ends.second, received.data(), received.size(), MSG_WAITALL), std::ssize(sent));
  EXPECT_EQ(must(writer.join()), std::ssize(sent));
  EXPECT_TRUE(received == sent);
}

COOPERATIVE_TEST(Sockets, NonBlockingCallsDoNotWait) {
  const auto [near, far] = connected_sockets();
  char byte = 0;
  EXPECT_EQ(outcome(recv(near, &byte, 1, MSG_DONTWAIT)), -EAGAIN);
  EXPECT_FALSE(fcntl(near, F_GETFL) & O_NONBLOCK);
  ASSERT_EQ(fcntl(near, F_SETFL, O_NONBLOCK), 0);
  EXPECT_EQ(read_byte(near), -EAGAIN);
  const std::string bytes = flood();
  long count = write(near, bytes.data(), bytes.size());
  EXPECT_GT(count, 0);
  EXPECT_LT(count, std::ssize(bytes));
  while (count > 0) count = outcome(write(near, bytes.data(), bytes.size()));
  EXPECT_EQ(count, -EAGAIN);
}

COOPERATIVE_TEST(Sockets, ConnectReportsARefusalEitherWay) {
  Loopback nobody = Loopback::of(listening_socket());
  EXPECT_EQ(outcome(connect(Open(socket(AF_INET, SOCK_STREAM, 0)), nobody.get(), sizeof nobody)), -ECONNREFUSED);
  const Open client(socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0));
  EXPECT_EQ(outcome(connect(client, nobody.get(), sizeof nobody)), -EINPROGRESS);
  EXPECT_TRUE(poll_one(client, POLLOUT) & POLLERR);
  int error = 0;
  socklen_t size = sizeof error;
  EXPECT_EQ(getsockopt(client, SOL_SOCKET, SO_ERROR, &error, &size), 0);
  EXPECT_EQ(error, ECONNREFUSED);
}

COOPERATIVE_TEST(Sockets, TimeLimitsHold) {
  const auto [near, far] = connected_sockets();
  const Open listener = listening_socket();
  const timeval limit{.tv_sec = 0, .tv_usec = 20'000};
  ASSERT_EQ(setsockopt(near, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit), 0);
  ASSERT_EQ(setsockopt(near, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit), 0);
  ASSERT_EQ(setsockopt(listener, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit), 0);
  const std::string bytes = flood();
  const Time start = Clock::now();
  EXPECT_EQ(read_byte(near), -EAGAIN);
  EXPECT_EQ(outcome(accept(listener, nullptr, nullptr)), -EAGAIN);
  EXPECT_EQ(poll_one(near, POLLIN, 20), 0);
  const long count = write(near, bytes.data(), bytes.size());
  EXPECT_GT(count, 0);
  EXPECT_LT(count, std::ssize(bytes));
  EXPECT_GE(Clock::now() - start, 80ms);
}

COOPERATIVE_TEST(Sockets, PeekLeavesTheBytesAndShutdownEndsThem) {
  const auto [near, far] = connected_sockets();
  ASSERT_EQ(send(far, "ab", 2, 0), 2);
  ASSERT_EQ(shutdown(far, SHUT_WR), 0);
  std::array<char, 8> bytes{};
  EXPECT_EQ(recv(near, bytes.data(), 2, MSG_PEEK | MSG_WAITALL), 2);
  int unread = 0;
  EXPECT_EQ(ioctl(near, FIONREAD, &unread), 0);
  EXPECT_EQ(unread, 2);
  EXPECT_EQ(recv(near, bytes.data(), bytes.size(), MSG_WAITALL), 2);
  EXPECT_STREQ(bytes.data(), "ab");
  EXPECT_EQ(read_byte(near), 0);
  EXPECT_EQ(outcome(send(far, "c", 1, MSG_NOSIGNAL)), -EPIPE);
}

COOPERATIVE_TEST(Sockets, PollAndSelectWakeForTheOneThatIsReady) {
  const auto quiet = connected_sockets();
  const auto busy = connected_sockets();
  std::array requests{pollfd{quiet.first, POLLIN, 0}, pollfd{-1, POLLIN, 0}, pollfd{busy.first, POLLIN, 0}};
  auto polling = park_in([&] { return poll(requests.data(), requests.size(), -1); }, "poll");
  fd_set set;
  FD_ZERO(&set);
  FD_SET(quiet.first.number, &set);
  FD_SET(busy.first.number, &set);
  auto selecting = park_in([&] { return ::select(FD_SETSIZE, &set, nullptr, nullptr, nullptr); }, "select");
  ASSERT_EQ(write(busy.second, "a", 1), 1);
  EXPECT_EQ(must(polling.join()), 1);
  EXPECT_EQ(requests[0].revents, 0);
  EXPECT_EQ(requests[2].revents, POLLIN);
  EXPECT_EQ(must(selecting.join()), 1);
  EXPECT_FALSE(FD_ISSET(quiet.first.number, &set));
  EXPECT_TRUE(FD_ISSET(busy.first.number, &set));
}

COOPERATIVE_TEST(Sockets, CancellingFailsEachCallThatWaits) {
  const auto ends = connected_sockets();
  const Open listener = listening_socket();
  const timespec hour{.tv_sec = 3600, .tv_nsec = 0};
  const std::vector<std::function<long()>> calls{
      [&] { return read_byte(ends.first); },
      [&] { return outcome(accept(listener, nullptr, nullptr)); },
      [&] { return poll_one(ends.first, POLLIN); },
      [&] { return outcome(poll(nullptr, 0, -1)); },
      [&] { return outcome(::select(0, nullptr, nullptr, nullptr, nullptr)); },
      [&] { return outcome(nanosleep(&hour, nullptr)); },
      [&] { return -clock_nanosleep(CLOCK_MONOTONIC, 0, &hour, nullptr); },
      [&] { return outcome(usleep(3'600'000'000)); },
      [&] { return ::sleep(3600) == 0 ? -errno : 0; }};
  for (const auto& call : calls) {
    long result = 0;
    auto task = park_in([&] { result = call(); });
    task.cancel();
    EXPECT_TRUE(fails_with(task.join(), Errc::cancelled));
    EXPECT_EQ(result, -ECANCELED) << "call " << &call - calls.data();
  }
  ASSERT_EQ(write(ends.second, "a", 1), 1);
  EXPECT_EQ(read_byte(ends.first), 'a');
}

COOPERATIVE_TEST(Sockets, ATimeoutKeepsOnlyWhatMustBeFreed) {
  int object = 0;
  const auto give = [](auto value) {
    return with_timeout(50ms, [&] { return in_call([&] { return ::sleep(3600), value; }); });
  };
  EXPECT_TRUE(fails_with(give(1), Errc::timed_out));
  EXPECT_TRUE(fails_with(give(static_cast<int*>(nullptr)), Errc::timed_out));
  EXPECT_EQ(give(&object), &object);
  Open listener = listening_socket();
  const int number = listener;
  EXPECT_EQ(give(number), number);
  listener.close();
  EXPECT_TRUE(fails_with(give(number), Errc::timed_out));
}

COOPERATIVE_TEST(Sockets, ClosingFailsAReadThatWaitsEvenIfTheNumberIsReused) {
  auto ends = connected_sockets();
  const int number = ends.first;
  auto reader = park_in([number] { return read_byte(number); });
  ends.first.close();
  std::vector<Open> successors;
  while (successors.empty() || successors.back() < number) successors.emplace_back(socket(AF_INET, SOCK_STREAM, 0));
  EXPECT_EQ(successors.back().number, number);
  EXPECT_EQ(must(reader.join()), -EBADF);
}

COOPERATIVE_TEST(Sockets, TheCallStaysInItsFiber) {
  const FiberLocal<int> local;
  const auto body = [&] {
    *local = 5;
    return in_call([&] { return usleep(1) + *local; });
  };
  EXPECT_EQ(must(must(spawn(body)).join()), 5);
}

COOPERATIVE_TEST(Sockets, NamesAreLookedUp) {
  addrinfo hints{};
  hints.ai_family = AF_INET;
  hints.ai_socktype = SOCK_STREAM;
  for (const char* host : {"localhost", "127.0.0.1"}) {
    addrinfo* found = nullptr;
    ASSERT_EQ(getaddrinfo(host, "80", &hints, &found), 0);
    const auto& address = *reinterpret_cast<const sockaddr_in*>(found->ai_addr);
    EXPECT_EQ(ntohl(address.sin_addr.s_addr), INADDR_LOOPBACK);
    EXPECT_EQ(ntohs(address.sin_port), 80);
    freeaddrinfo(found);
  }
  addrinfo* found = nullptr;
  EXPECT_EQ(getaddrinfo("127.0.0.1", "no-such-service", &hints, &found), EAI_SERVICE);
  hints.ai_flags = AI_NUMERICHOST;
  EXPECT_EQ(getaddrinfo("localhost", "80", &hints, &found), EAI_NONAME);
}

COOPERATIVE_TEST(Sockets, DatagramsKeepTheirBoundsAndSenders) {
  if (!supports(Capability::udp)) {
    EXPECT_EQ(outcome(socket(AF_INET, SOCK_DGRAM, 0)), -EPROTONOSUPPORT);
    return;
  }
  const Open server = bound_socket(SOCK_DGRAM);
  const Open client(socket(AF_INET, SOCK_DGRAM, 0));
  std::array<char, 4> bytes{};
  Loopback sender;
  socklen_t size = sizeof sender;
  auto receiver = park_in([&] { return recvfrom(server, bytes.data(), 3, 0, sender.get(), &size); });
  ASSERT_EQ(connect_to_socket(client, server), 0);
  EXPECT_EQ(send(client, "hello", 5, 0), 5);
  EXPECT_EQ(must(receiver.join()), 3);
  EXPECT_STREQ(bytes.data(), "hel");
  EXPECT_EQ(sendto(server, "a", 1, 0, sender.get(), size), 1);
  EXPECT_EQ(read_byte(client), 'a');
}

COOPERATIVE_TEST(Sockets, ManyFibersShareAListenerAndAllAreAnswered) {
  constexpr int count = 40;
  const Open listener = must(in_call(listening_socket));
  Group group;
  for (int index = 0; index < count; ++index) {
    must(group.spawn([&] {
      return in_call([&] {
        const Open peer(accept(listener, nullptr, nullptr));
        for (char byte = 0; read(peer, &byte, 1) == 1;) EXPECT_EQ(write(peer, &byte, 1), 1);
      });
    }));
    must(group.spawn([&] {
      return in_call([&] {
        const Open client(socket(AF_INET, SOCK_STREAM, 0));
        ASSERT_EQ(connect_to_socket(client, listener), 0);
        for (char byte = 1; byte < 50; ++byte) {
          ASSERT_EQ(write(client, &byte, 1), 1);
          ASSERT_EQ(read_byte(client), byte);
        }
      });
    }));
  }
  must(group.join());
}

}  // namespace
}  // namespace polder::testing
