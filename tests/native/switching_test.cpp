#include <atomic>
#include <cerrno>
#include <exception>
#include <stdexcept>
#include <thread>

#include "runtime/scheduler/worker.hpp"
#include "tests/support/support.hpp"

namespace polder::testing {
namespace {

const RuntimeOptions two_processors{.processors = 2};

// Returns on another thread. It leaves a fiber spinning on this one until that has happened.
void migrate() {
  const detail::Worker* const origin = detail::current_fiber()->worker;
  while (detail::current_fiber()->worker == origin) {
    std::atomic<bool> has_resumed = false;
    Group squatters;
    must(squatters.spawn([&] {
      while (platform::current_worker() == origin && !has_resumed) std::this_thread::yield();
    }));
    must(yield());
    has_resumed = true;
    while (squatters.size() != 0) std::this_thread::yield();  // Parking could bring it back.
  }
}

FIBER_TEST_WITH(two_processors, Switching, AccessorsFollowAMigration) {
  const detail::Fiber* const self = detail::current_fiber();
  const FiberLocal<int> local;
  for (int round = 0; round < 200; ++round) {
    const detail::Worker* const before = platform::current_worker();
    *local = round;
    migrate();
    ASSERT_NE(platform::current_worker(), before);
    ASSERT_EQ(platform::current_worker(), self->worker);
    ASSERT_EQ(detail::current_fiber(), self);
    ASSERT_EQ(*local, round);
  }
}

FIBER_TEST_WITH(two_processors, Switching, ACallThatParksAndMigratesReportsItsOwnError) {
  for (int round = 0; round < 100; ++round) {
    auto pair = tcp_pair();
    auto reader = spawn_parked([&] { return read_some(pair.first); });
    must(pair.first.write_all("unread, so that closing resets"));
    EXPECT_EQ(read_text(pair.second, 1), "u");
    migrate();
    pair.second.close();
    errno = 0;
    ASSERT_TRUE(fails_with(reader.join(), Errc::connection_reset));
  }
}

FIBER_TEST(Switching, FibersThatParkInCatchRethrowTheirOwn) {
  Group group;
  for (int index = 0; index < 50; ++index) {
    must(group.spawn([index] {
      try {
        try {
          throw std::runtime_error(std::to_string(index));
        } catch (...) {
          for (int round = 0; round < 10; ++round) must(yield());
          throw;
        }
      } catch (const std::runtime_error& error) {
        must(yield());
        EXPECT_EQ(error.what(), std::to_string(index));
      }
      EXPECT_EQ(std::current_exception(), nullptr);
    }));
  }
  must(group.join());
}

FIBER_TEST(Switching, FibersThatParkWhileUnwindingSeeTheirOwnCount) {
  struct ParksWhenDestroyed {
    int expected;
    ~ParksWhenDestroyed() {
      for (int round = 0; round < 10; ++round) {
        must(yield());
        EXPECT_EQ(std::uncaught_exceptions(), expected);
      }
    }
  };
  Group group;
  for (int index = 0; index < 50; ++index) {
    must(group.spawn([throws = index % 2] {
      bool caught = false;
      try {
        const ParksWhenDestroyed parker{throws};
        if (throws != 0) throw std::runtime_error("unwinding");
      } catch (const std::runtime_error&) {
        caught = true;
      }
      EXPECT_EQ(caught, throws != 0);
    }));
  }
  must(group.join());
}

[[gnu::noinline]] void throw_from_depth(int depth) {
  std::array<volatile char, 200> frame{};
  if (depth == 0) throw std::runtime_error("from the deep");
  if (depth > 0) throw_from_depth(depth - 1);
  frame[0] = frame[1];
}

FIBER_TEST(Switching, AnUncaughtExceptionBecomesAnErrorOnRecycledStacksToo) {
  for (int round = 0; round < 200; ++round) {
    auto task = must(spawn([round] { throw_from_depth(round % 40); }));
    ASSERT_TRUE(fails_with(task.join(), Errc::exception, "from the deep"));
  }
  EXPECT_TRUE(fails_with(must(spawn([] { throw 1; })).join(), Errc::exception));
  EXPECT_TRUE(fails_with(blocking([] { throw_from_depth(1); }), Errc::exception, "from the deep"));
}

FIBER_TEST(Switching, AThrowingHandlerDoesNotStopItsServer) {
  TcpListener listener = must(listen("127.0.0.1:0"));
  Channel<Errc> reports(2);
  const ServeOptions options{.on_error = [&](const Error& error) { must(reports.try_send(error.code())); }};
  const auto handler = [](TcpStream /*peer*/) -> Result<> { throw std::runtime_error("handler"); };
  const auto server = must(spawn([&] { return serve(listener, handler, options); }));
  for (int client = 0; client < 2; ++client) {
    connect_to(listener);
    EXPECT_EQ(must(reports.receive()), Errc::exception);
  }
}

}  // namespace
}  // namespace polder::testing
