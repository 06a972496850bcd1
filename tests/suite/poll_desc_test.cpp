#include "runtime/io/poll_desc.hpp"
#include "tests/support/support.hpp"

namespace polder::testing {
namespace {

using detail::Lane;
using detail::PollDesc;

void notify(std::uint64_t token, detail::Events events) {
  detail::WakeList woken;
  PollDesc::notify_token(token, events, woken);
}

Result<> wait_to_read(PollDesc& desc) {
  const detail::Status status = desc.wait(Lane::read);
  return status ? Result<>() : fail(status.error());
}

FIBER_TEST(PollDesc, AnEventBeforeTheWaitIsKeptOnce) {
  detail::PollDescPool pool;
  PollDesc& desc = pool.acquire();
  notify(desc.token(), {.read = true});
  notify(desc.token(), {.read = true});
  must(wait_to_read(desc));
  notify(desc.token(), {.write = true});
  EXPECT_TRUE(fails_with(with_timeout(1ms, [&] { return wait_to_read(desc); }), Errc::timed_out));
}

FIBER_TEST(PollDesc, AStaleEventMissesTheNextOwner) {
  detail::PollDescPool pool;
  PollDesc& first = pool.acquire();
  const std::uint64_t stale = first.token();
  notify(stale, {.read = true, .boundary = true});
  pool.release(first);
  PollDesc& second = pool.acquire();
  ASSERT_EQ(&first, &second);

  notify(stale, {.read = true, .write = true, .boundary = true});
  EXPECT_FALSE(second.saw_boundary());
  EXPECT_TRUE(fails_with(with_timeout(1ms, [&] { return wait_to_read(second); }), Errc::timed_out));
  auto waiter = spawn_parked([&] { return wait_to_read(second); });
  notify(second.token(), {.read = true});
  must(waiter.join());
}

FIBER_TEST(PollDesc, ACancelledOperationStillWaitsForItsCompletion) {
  detail::PollDescPool pool;
  PollDesc& desc = pool.acquire();
  Semaphore asked_to_cancel;
  auto operation =
      spawn_parked([&] { return desc.await_completion(Lane::read, [&] { asked_to_cancel.release(); }).error(); });
  operation.cancel();
  must(asked_to_cancel.acquire());

  desc.set_deadline(Lane::read, 0s);
  desc.begin_closing();
  wait_until_parked("parked");
  EXPECT_FALSE(operation.is_done());
  notify(desc.token(), {.read = true});
  EXPECT_EQ(must(operation.join()), Errc::cancelled);
}

}  // namespace
}  // namespace polder::testing
