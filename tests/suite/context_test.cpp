// What follows a piece of work: its variables, its deadline and its span.
#include "tests/support/support.hpp"

namespace polder::testing {
namespace {

std::string value_of(const ContextVar<std::string>& variable) { return variable.get() ? *variable.get() : "none"; }

TEST(Context, VariablesNestAndEndOnAPlainThread) {
  const ContextVar<std::string> user;
  const ContextVar<std::string> trace;
  const auto both = [&] { return value_of(user) + " " + value_of(trace); };
  user.with("ann", [&] {
    EXPECT_EQ(trace.with("1", [&] { return user.with("bob", both); }), "bob 1");
    EXPECT_EQ(both(), "ann none");
  });
  EXPECT_EQ(both(), "none none");
}

FIBER_TEST(Context, AValueFollowsItsWorkAndNoOther) {
  const ContextVar<std::string> user;
  const auto read = [&] { return value_of(user); };
  Group requests;
  for (int index = 0; index < 20; ++index) {
    must(requests.spawn([&, name = std::to_string(index)] {
      user.with(name, [&] {
        must(yield());
        EXPECT_EQ(must(must(spawn([&] { return must(spawn(read)).join(); })).join()), name);
        EXPECT_EQ(must(blocking(read)), name);
        EXPECT_EQ(must(blocking([&] { return user.with("inner", read); })), "inner");
        EXPECT_EQ(must(must(spawn(read, {.inherits = false})).join()), "none");
      });
      EXPECT_EQ(must(blocking(read)), "none");
    }));
  }
  must(requests.join());
}

FIBER_TEST(Context, AValueLastsUntilItsLastFiberHasEnded) {
  const ContextVar<std::shared_ptr<int>> variable;
  auto value = std::make_shared<int>(7);
  const std::weak_ptr<int> watch = value;
  Event go;
  auto child =
      variable.with(std::move(value), [&] { return must(spawn([&] { return go.wait() ? **variable.get() : 0; })); });
  EXPECT_FALSE(watch.expired());
  go.set();
  EXPECT_EQ(must(child.join()), 7);
  EXPECT_TRUE(watch.expired());
}

FIBER_TEST(Context, AWatcherHasTheValuesOfItsCallAndKeepsNoOther) {
  const ContextVar<std::shared_ptr<int>> variable;
  const auto inner = std::make_shared<int>(2);
  Channel<int> seen;
  const auto watch = [&]() -> Result<> {
    POLDER_TRY(seen.send(**variable.get()));
    return sleep(1h);
  };
  const auto work = [&] {
    EXPECT_EQ(must(variable.with(inner, [&] { return seen.receive(); })), 1);
    EXPECT_EQ(inner.use_count(), 1);
  };
  must(variable.with(std::make_shared<int>(1), [&] { return with_watcher(watch, work); }));
}

FIBER_TEST_WITH(Simulation().runtime_options(), Context, TheTimeLeftIsThatOfTheEarliestTimeout) {
  EXPECT_EQ(time_left(), Duration::forever());
  const Time start = Clock::now();
  Event go;
  std::optional<Task<Deadline>> late;
  must(with_timeout(10s, [&] {
    must(sleep(1s));
    EXPECT_EQ(must(with_timeout(1h, time_left)), Duration(9s));
    EXPECT_EQ(must(with_timeout(2s, time_left)), Duration(2s));
    EXPECT_EQ(shielded(time_left), Duration::forever());
    EXPECT_EQ(must(blocking(current_deadline)), Deadline(start + 10s));
    EXPECT_EQ(must(must(spawn([] { return must(spawn(current_deadline)).join(); })).join()), Deadline(start + 10s));
    EXPECT_EQ(must(must(spawn([] { return shielded(time_left); })).join()), Duration::forever());
    EXPECT_EQ(must(must(with_timeout(1h, [] { return spawn(current_deadline); })).join()), Deadline(start + 10s));
    late = must(spawn([&] { return go.wait() ? current_deadline() : Deadline(start); }));
  }));
  go.set();
  EXPECT_EQ(must(late->join()), Deadline::never());
}

FIBER_TEST(Context, ADumpNamesTheInnermostSpan) {
  Semaphore steps;
  auto task = spawn_parked([&]() -> Result<> {
    const Span outer("GET /users/{id}");
    {
      const Span inner(std::string(100, 'q'));
      POLDER_TRY(steps.acquire());
    }
    return steps.acquire();
  });
  EXPECT_TRUE(dump_fibers().contains("\"parked\" in " + std::string(64, 'q') + " ("));
  steps.release();
  wait_until([] { return dump_fibers().contains("\"parked\" in GET /users/{id} ("); });
}

}  // namespace
}  // namespace polder::testing
