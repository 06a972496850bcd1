// The kinds of case that `select` takes, besides those of channels and tasks.
//
// A case `describe`s what it waits for, and gets `handle` if it is the one. One that waits in a fiber of its own also
// has `withdraw`, which comes before any case's `handle`. One that describes a hint has `confirm`, and if that gives
// false the `select` starts again.
#pragma once

#include <memory>
#include <polder/allocating.hpp>
#include <polder/detail/channel_core.hpp>
#include <polder/fiber.hpp>
#include <polder/group.hpp>
#include <polder/stream.hpp>

namespace polder::detail {

template <class Case>
void withdraw(Case& each) {
  if constexpr (requires { each.withdraw(); }) each.withdraw();
}

template <class Case>
bool confirm(Case& each) {
  if constexpr (requires { each.confirm(); }) {
    return each.confirm();
  } else {
    return true;
  }
}

template <class Handler>
struct DeadlineCase {
  Deadline deadline;
  Handler handler;
  bool competes = false;

  Transfer describe() { return {.competes = competes, .deadline = deadline}; }
  Result<> handle(bool /*served*/) { return invoke_for_error(handler); }
};

template <class Inner>
struct SwitchedCase {
  bool is_on;
  Inner inner;

  Transfer describe() { return is_on ? inner.describe() : Transfer(); }
  void withdraw() { detail::withdraw(inner); }
  bool confirm() { return detail::confirm(inner); }
  Result<> handle(bool served) { return inner.handle(served); }
};

/// `wait(deadline)` says whether something is ready, and takes nothing. `handler` gets its failure, if any.
/// With a `stream` that has triggers, the `select` itself waits beside that stream's reads. Otherwise a fiber waits.
template <class Wait, class Handler>
struct ReadyCase {
  Wait wait;
  Handler handler;
  Stream* stream = nullptr;
  Result<bool> readiness = false;
  std::unique_ptr<Group> waiter{};

  // A look waits for its turn, which another fiber's read may hold for ever. Then there is nothing to read.
  // The first try may also spend its time giving way to other fibers. The second has a fresh budget.
  Result<bool> look() {
    for (int tries = 0; tries < 2; ++tries) {
      const Deadline limit = std::chrono::milliseconds(1);
      Result<bool> seen = with_timeout(limit, [this] { return wait(Deadline(Time())); });
      if (seen || seen.error() != Errc::timed_out || !limit.has_passed()) return seen;
    }
    return false;
  }

  Transfer describe() {
    readiness = look();
    if (!readiness.value_or(true)) {
      if (Transfer hint = stream ? Access::hint<Transfer>(stream->when_readable()) : Transfer(); hint.event)
        return hint;
      const Result<> started = allocating([this] {
        waiter = std::make_unique<Group>();
        return waiter->spawn([this] { readiness = wait(Deadline::never()); }, {.name = "select"});
      });
      if (started) return {.event = Access::empty_event(*waiter)};
      readiness = fail(started.error());
    }
    return {.competes = true, .deadline = Time()};
  }
  void withdraw() { waiter.reset(); }
  bool confirm() {
    if (!readiness.value_or(true)) readiness = look();
    if (!readiness.value_or(true)) stream = nullptr;  // Two selects on one stream would fire each other for ever.
    return readiness.value_or(true);
  }
  Result<> handle(bool /*served*/) {
    return invoke_for_error(handler, readiness ? Result<>() : fail(readiness.error()));
  }
};

}  // namespace polder::detail
