#include "tests/support/support.hpp"

namespace polder::testing {
namespace {

/// Opens connections that know their number, and counts those that are open.
struct Database {
  using Connection = std::shared_ptr<int>;

  Pool<Connection> pool(PoolOptions<Connection> options) {
    const auto connect = [this]() -> Result<Connection> {
      POLDER_TRY(yield());
      if (is_down) return fail(Errc::connection_refused);
      const int now = ++open;
      EXPECT_LE(now, most);
      return Connection(new int(++opened), [this](const int* number) {
        delete number;
        --open;
      });
    };
    most = static_cast<int>(options.max_size);
    return Pool<Connection>(connect, std::move(options));
  }

  std::atomic<int> opened = 0;
  std::atomic<int> open = 0;
  int most = 0;
  bool is_down = false;
};

int number_of(const Database::Connection& connection) { return *connection; }

FIBER_TEST(Pool, ReusesOnlyAConnectionWhoseCallWasWhole) {
  Database database;
  const auto pool = database.pool({.max_size = 1});
  EXPECT_EQ(must(pool.use(number_of)), 1);
  EXPECT_EQ(must(pool.use(number_of)), 1);
  EXPECT_TRUE(fails_with(pool.use([](auto&) -> Result<> { return fail(Errc::io_error); }), Errc::io_error));
  EXPECT_EQ(must(pool.use(number_of)), 2);
  // It hides that it was cut.
  spawn_parked([&] { return pool.use([](auto&) { static_cast<void>(sleep(1h)); }); });
  EXPECT_EQ(**must(pool.acquire()), 3);
  EXPECT_EQ(database.open, 0);
  must(pool.acquire()).give_back();
  EXPECT_EQ(pool.idle_count(), 1U);
}

FIBER_TEST(Pool, AFailedOpenOrCheckFreesItsPlace) {
  Database database;
  const auto pool = database.pool({.max_size = 1, .is_healthy = [](auto& connection) { return *connection != 1; }});
  database.is_down = true;
  for (int round = 0; round < 2; ++round) EXPECT_TRUE(fails_with(pool.acquire(), Errc::connection_refused));
  database.is_down = false;
  for (const int expected : {1, 2, 2}) EXPECT_EQ(must(pool.use(number_of)), expected);
}

FIBER_TEST(Pool, ServesInTheOrderOfArrivalAndSkipsWhoHasLeft) {
  Database database;
  const auto pool = database.pool({.max_size = 1});
  auto lease = must(pool.acquire());
  std::string order;
  std::vector<Task<>> waiters;
  for (const char* name : {"a", "b", "c", "d"})
    waiters.push_back(spawn_parked([&, name] { return pool.use([&](auto&) { order += name; }); }, name));
  waiters[1].cancel();
  EXPECT_TRUE(fails_with(waiters[1].join(), Errc::cancelled));
  lease.give_back();
  must(pool.use([&](auto&) { order += "e"; }));
  EXPECT_EQ(order, "acde");
  EXPECT_EQ(database.opened, 1);
}

FIBER_TEST_WITH(Simulation().runtime_options(), Pool, ClosesWhatHasLainIdle) {
  Database database;
  const auto pool = database.pool({.idle_timeout = 10s});
  for (int round = 0; round < 2; ++round) {
    auto spare = must(pool.acquire());
    must(pool.use(number_of));
    spare.give_back();
    for (int second = 0; second < 11; ++second) must(pool.use([](auto&) { return sleep(1s); }));
    EXPECT_EQ(database.open, 1);
    must(sleep(11s));
    EXPECT_EQ(database.open, 0);
  }
}

FIBER_TEST(Pool, ALeaseMayOutliveItsPool) {
  Database database;
  auto lease = must(database.pool({}).acquire());
  lease.give_back();
  EXPECT_EQ(database.open, 0);
}

FIBER_TEST(Pool, KeepsItsBoundAmongTimeouts) {
  Database database;
  const auto pool = database.pool({.max_size = 3, .idle_timeout = 50us});
  Group callers;
  for (int index = 0; index < 20; ++index) {
    must(callers.spawn([&, index] {
      for (int round = 0; round < 50; ++round) {
        const auto work = [](Database::Connection& connection) {
          const auto copy = connection;  // NOLINT(performance-unnecessary-copy-initialization): it is counted.
          static_cast<void>(yield());
          EXPECT_EQ(copy.use_count(), 2);
        };
        static_cast<void>(with_timeout((index * round % 7) * 40us, [&] { return pool.use(work); }));
      }
    }));
  }
  must(callers.join());
  const std::array all{must(pool.acquire()), must(pool.acquire()), must(pool.acquire())};
  EXPECT_EQ(database.open, 3);
}

}  // namespace
}  // namespace polder::testing
