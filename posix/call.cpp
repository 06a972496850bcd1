#include "posix/call.hpp"

#include <algorithm>
#include <polder/allocating.hpp>
#include <polder/catching.hpp>
#include <polder/fiber.hpp>
#include <utility>

#include "runtime/scheduler/own_thread.hpp"
#include "runtime/scheduler/scheduler.hpp"

namespace polder::detail {

namespace posix {

namespace {

// Natively what a thread has, of which only the pages in use cost memory. On wasm all stacks share 4 GiB.
constexpr std::size_t least_stack_size = std::size_t{platform::has_threads ? 8192 : 256} * 1024;

// Without a site, it shares the thread.
Result<> run_on_a_thread(Fiber& fiber, BlockingSite* site, Callback call) {
  if (platform::has_threads && site) return run_on_own_thread(fiber, *site, call);
  // A worker with no processor would keep its thread for this call alone.
  if (!fiber.pinned_to && fiber.worker->was_replaced()) static_cast<void>(yield());
  pinned(call);
  return {};
}

Result<> run_outermost(Fiber& fiber, BlockingSite* site, Callback body, bool& met_cancellation) {
  int calls_errno = errno;
  const std::size_t size = std::max(least_stack_size, fiber.stack_size());
  POLDER_TRY_ASSIGN(std::byte* const start, allocating([&] { return take_stack(size); }));
  const Stack stack(start, size);
  const auto with_errno = [&] {
    errno = calls_errno;
    body();
    calls_errno = errno;
  };
  Call call{with_errno, fiber, !site};
  const auto on_stack = [&] { run_on_stack(call, stack); };
  const Result<> started = run_on_a_thread(fiber, site, on_stack);
  give_back_stack(stack);
  if (!started) return fail(started.error().during("find a thread for a cooperative call"));
  met_cancellation = call.met_cancellation || call.ends_in_nudge;
  errno = calls_errno;
  return std::move(call.outcome);
}

Result<> run_nested(Call& call, Callback body, bool& met_cancellation) {
  const bool outer_met = std::exchange(call.met_cancellation, false);
  Result<> outcome = catching(body);
  met_cancellation = call.met_cancellation || call.ends_in_nudge;
  call.met_cancellation |= outer_met;
  return outcome;
}

}  // namespace

platform::Context& Call::enter(void* self) { return run_body(*static_cast<Call*>(self)); }

}  // namespace posix

Result<> run_cooperative(BlockingSite* site, Callback call, bool& was_cut_short) {
  Fiber* fiber = current_fiber();
  if (!fiber) return catching(call);
  if (const Status status = fiber->checkpoint(); !status) return fail_during("cooperative call", status.error());
  static BlockingSite site_of_the_rest;
  if (!site && !posix::can_share_threads()) site = &site_of_the_rest;
  if (!fiber->scheduler().has_threads()) site = nullptr;

  posix::Call* outer = posix::current_call();
  bool met_cancellation = false;
  Result<> outcome = outer && (!site || !outer->shares_thread)
                         ? posix::run_nested(*outer, call, met_cancellation)
                         : posix::run_outermost(*fiber, site, call, met_cancellation);
  was_cut_short = met_cancellation && fiber->is_cancelled();  // Or it was a timeout within the call.
  return outcome;
}

}  // namespace polder::detail
