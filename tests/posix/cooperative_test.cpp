// What `cooperative` promises on every target.
#include <array>
#include <memory>
#include <polder/posix.hpp>
#include <stdexcept>

#include "tests/support/support.hpp"

namespace polder::testing {
namespace {

FIBER_TEST(Cooperative, GivesTheResultAndErrno) {
  EXPECT_EQ(*must(cooperative([] { return std::make_unique<int>(7); })), 7);
  EXPECT_TRUE(fails_with(cooperative([]() -> Result<int> { return fail(Errc::not_found); }), Errc::not_found));
  errno = EDOM;
  EXPECT_EQ(must(cooperative([] { return std::exchange(errno, ERANGE); })), EDOM);
  EXPECT_EQ(errno, ERANGE);
}

FIBER_TEST(Cooperative, Nests) {
  EXPECT_EQ(must(cooperative([] { return cooperative([] { return 3; }); })), 3);
}

FIBER_TEST(Cooperative, SeesItsCallersContext) {
  const ContextVar<int> user;
  const auto look = [&] { return user.get() ? *user.get() : 0; };
  EXPECT_EQ(must(user.with(7, [&] { return cooperative(look); })), 7);
  EXPECT_EQ(must(cooperative(look)), 0);
  EXPECT_NE(must(with_timeout(1h, [] { return cooperative(current_deadline); })), Deadline::never());
}

TEST(Cooperative, IsAPlainCallOutsideAFiber) {
  EXPECT_EQ(must(cooperative([] { return 3; })), 3);
}

FIBER_TEST(Cooperative, DoesNotStartOnceCancelled) {
  bool has_run = false;
  EXPECT_TRUE(fails_with(with_timeout(0s, [&] { return cooperative([&] { has_run = true; }); }), Errc::timed_out));
  EXPECT_FALSE(has_run);
}

#ifdef __cpp_exceptions
FIBER_TEST(Cooperative, TurnsAnExceptionIntoAnError) {
  EXPECT_TRUE(fails_with(cooperative([] { throw std::runtime_error("no luck"); }), Errc::exception, "no luck"));
}
#endif

FIBER_TEST(Cooperative, HasMoreStackThanItsFiber) {
  const auto fill_stack = [] {
    std::array<volatile char, std::size_t{200} * 1024> large;
    for (volatile char& each : large) each = 1;
    return large.front() + large.back();
  };
  EXPECT_EQ(must(must(spawn([&] { return cooperative(fill_stack); }, {.stack_size = 32768})).join()), 2);
}

FIBER_TEST(Cooperative, StaysInItsFiber) {
  const FiberLocal<int> local;
  *local = 5;
  const auto look = [&] { return with_timeout(1ms, [] { return sleep(1h); }).error() == Errc::timed_out ? *local : 0; };
  EXPECT_EQ(must(cooperative(look)), 5);
  EXPECT_EQ(must(cooperative(shared_thread, look)), 5);
}

}  // namespace
}  // namespace polder::testing
