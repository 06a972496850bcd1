#include <fcntl.h>
#include <sys/stat.h>
#include <csignal>

#include "tests/native/raw_socket.hpp"
#include "tests/support/support.hpp"

namespace polder::testing {
namespace {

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
