#include <fcntl.h>
#include <net/if.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <csignal>

#include "tests/native/raw_socket.hpp"
#include "tests/support/support.hpp"

namespace polder::testing {
namespace {

FIBER_TEST(Posix, UrgentDataDoesNotEndOrStallACopy) {
  TcpListener listener = must(listen("127.0.0.1:0"));
  const detail::Descriptor raw = connect_raw(listener);
  TcpStream from = must(listener.accept());
  Pipe pipe = must(open_pipe());
  auto copying = must(spawn([&] { return copy(from, pipe.writer); }));
  const std::string half = pattern(1'000'000);
  auto sending = must(spawn([&] {
    return blocking([&] {
      EXPECT_EQ(send(raw.get(), half.data(), half.size(), 0), 1'000'000);
      EXPECT_EQ(send(raw.get(), "!", 1, MSG_OOB), 1);
      EXPECT_EQ(send(raw.get(), half.data(), half.size(), 0), 1'000'000);
      shutdown(raw.get(), SHUT_WR);
    });
  }));
  EXPECT_TRUE(read_text(pipe.reader, 2'000'000) == half + half);
  EXPECT_EQ(must(copying.join()), 2'000'000U);
  must(sending.join());
}

FIBER_TEST_WITH(one_thread, Posix, UrgentDataHidesNoBytes) {
  TcpListener listener = must(listen("127.0.0.1:0"));
  for (const bool reader_parks_first : {false, true}) {
    const detail::Descriptor raw = connect_raw(listener);
    TcpStream server = must(listener.accept());
    const auto read_six = [&] { return read_text(server, 6); };
    auto reader = reader_parks_first ? spawn_parked(read_six) : must(spawn(read_six));
    ASSERT_EQ(send(raw.get(), "abc", 3, 0), 3);
    ASSERT_EQ(send(raw.get(), "!", 1, MSG_OOB), 1);
    ASSERT_EQ(send(raw.get(), "def", 3, 0), 3);
    EXPECT_EQ(must(reader.join()), "abcdef");
  }
}

FIBER_TEST_WITH(one_thread, Posix, DataAndTheEndOnOneEdgeBothArrive) {
  TcpListener listener = must(listen("127.0.0.1:0"));
  detail::Descriptor raw = connect_raw(listener);
  TcpStream server = must(listener.accept());
  auto reader = spawn_parked([&] { return read_to_end(server); });
  ASSERT_EQ(send(raw.get(), "abc", 3, 0), 3);
  raw.close();
  EXPECT_EQ(must(reader.join()), "abc");
}

FIBER_TEST(Posix, AFifoEndsWhenItsLastWriterCloses) {
  const std::string path = scratch_directory() + "/fifo";
  ASSERT_EQ(mkfifo(path.c_str(), 0600), 0);
  auto reader = must(spawn([&] {
    File fifo = must(File::open(path));
    const auto ends = memory_stream_pair();
    return read_text(*ends.second, must(copy(fifo, *ends.first)));
  }));
  must(must(File::open(path, OpenMode::append)).write_all("through"));
  EXPECT_EQ(must(reader.join()), "through");
  EXPECT_TRUE(fails_with(File::open_beneath(path.substr(0, path.rfind('/')), "fifo"), Errc::permission_denied));
}

FIBER_TEST(Posix, AForeignDescriptorIsWatchedByLevelAndLeftAlone) {
  TcpListener listener = must(listen("127.0.0.1:0"));
  const detail::Descriptor raw = connect_raw(listener);
  TcpStream server = must(listener.accept());
  {
    DescriptorWatch watch = must(watch_descriptor(raw.get()));
    must(watch.wait(Interest::writable));
    must(watch.wait(Interest::either));
    auto waiter = spawn_parked([&] { return watch.wait(Interest::readable); });
    must(server.write_all("ab"));
    must(waiter.join());

    // Bytes that the library left unread bring no new edge, and still count.
    char letter = 0;
    for (const char expected : {'a', 'b'}) {
      must(watch.wait(Interest::readable));
      ASSERT_EQ(recv(raw.get(), &letter, 1, 0), 1);
      EXPECT_EQ(letter, expected);
    }
    watch.set_deadline(1ms);
    EXPECT_TRUE(fails_with(watch.wait(Interest::readable), Errc::timed_out));
  }
  EXPECT_EQ(fcntl(raw.get(), F_GETFL) & O_NONBLOCK, 0);
  ASSERT_EQ(send(raw.get(), "x", 1, 0), 1);
  EXPECT_EQ(read_text(server, 1), "x");
}

FIBER_TEST(Posix, WaitingForEitherDirectionWakesOnRoomToWrite) {
  TcpListener listener = must(listen("127.0.0.1:0"));
  const detail::Descriptor raw = connect_raw(listener);
  TcpStream server = must(listener.accept());
  ASSERT_EQ(fcntl(raw.get(), F_SETFL, O_NONBLOCK), 0);
  DescriptorWatch watch = must(watch_descriptor(raw.get()));
  const std::string block = pattern(65536);
  while (with_timeout(50ms, [&] { return watch.wait(Interest::writable); }))
    send(raw.get(), block.data(), block.size(), 0);

  auto waiter = must(spawn([&] { return watch.wait(Interest::either); }));
  const auto drainer = must(spawn([&] {
    while (read_some(server, 65536)) {
    }
  }));
  EXPECT_TRUE(waiter.join());
}

FIBER_TEST(Posix, AUnixListenerReplacesOnlyADeadServersFile) {
  const std::string path = scratch_directory() + "/socket";
  sockaddr_un address{};
  address.sun_family = AF_UNIX;
  path.copy(std::begin(address.sun_path), sizeof address.sun_path - 1);
  detail::Descriptor starting(socket(AF_UNIX, SOCK_STREAM, 0));
  ASSERT_EQ(bind(starting.get(), reinterpret_cast<sockaddr*>(&address), sizeof address), 0);
  EXPECT_TRUE(fails_with(listen_unix(path), Errc::address_in_use));
  starting.close();

  UnixListener listener = must(listen_unix(path));
  EXPECT_TRUE(fails_with(listen_unix(path), Errc::address_in_use));
  must(must(dial_unix("unix:" + path)).write_all("x"));
  HostStream first = must(listener.accept());
  EXPECT_EQ(read_to_end(first), "x");

  must(File::open(path + ".txt", OpenMode::write));
  EXPECT_TRUE(fails_with(listen_unix(path + ".txt"), Errc::address_in_use));
}

#ifdef __linux__
FIBER_TEST(Posix, AnAbstractNameHasNoFile) {
  const std::string name = "@polder-test-" + std::to_string(getpid());
  UnixListener listener = must(listen_unix(name));
  EXPECT_NE(access(name.c_str(), F_OK), 0);
  EXPECT_TRUE(fails_with(listen_unix(name), Errc::address_in_use));
  must(dial_unix(name));
  EXPECT_TRUE(listener.accept());
}

FIBER_TEST(Posix, ADatagramMayBeBroadcast) {
  UdpSocket socket = must(bind_udp("127.0.0.1:0"));
  const Address all_of_loopback = must(Address::parse("127.255.255.255:0"));
  EXPECT_TRUE(socket.send_to(as_bytes("anyone?"), all_of_loopback.with_port(socket.address().port())));
}
#endif

TEST(Posix, AZoneMayBeAnInterfacesName) {
  std::array<char, IF_NAMESIZE> name{};
  ASSERT_NE(if_indextoname(1, name.data()), nullptr);
  for (const char* start : {"[fe80::1%", "[fe80::1%25"}) {
    EXPECT_EQ(must(Address::parse(start + std::string(name.data()) + "]:1")).scope(), 1U);
  }
}

FIBER_TEST(Signals, ReachEveryWatchAndThenGetTheirOldHandlingBack) {
  std::signal(SIGUSR1, SIG_IGN);
  {
    SignalWatch both = must(watch_signals({Signal::user1, Signal::user2}));
    SignalWatch one = must(watch_signals({Signal::user1}));
    auto waiter = spawn_parked([&] { return one.wait(); });
    std::raise(SIGUSR2);
    std::raise(SIGUSR1);
    EXPECT_EQ(must(waiter.join()), Signal::user1);
    EXPECT_EQ(must(both.wait()), Signal::user2);
    EXPECT_EQ(must(both.wait()), Signal::user1);
    EXPECT_TRUE(fails_with(with_timeout(1ms, [&] { return one.wait(); }), Errc::timed_out));
  }
  EXPECT_EQ(std::signal(SIGUSR1, SIG_DFL), SIG_IGN);
}

}  // namespace
}  // namespace polder::testing
