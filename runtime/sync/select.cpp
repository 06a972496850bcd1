#include <algorithm>
#include <mutex>
#include <optional>
#include <polder/select.hpp>
#include <vector>

#include "runtime/scheduler/worker.hpp"
#include "runtime/sync/channel_attempt.hpp"

namespace polder {

namespace detail {

namespace {

// A number below `bound`. Off a worker there is no generator, and the clock's low digits do as well.
std::size_t pick_below(std::size_t bound) {
  Worker* worker = platform::current_worker();
  const std::uint64_t random =
      worker ? worker->random() : static_cast<std::uint64_t>(platform::now().time_since_epoch().count() / 100);
  return static_cast<std::size_t>(random % bound);
}

}  // namespace

// One `select`, in three passes:
//
//   1. A deadline case that competes, and is due, gets its fair chance.
//   2. With every lock held, it tries the channels and events in a random order.
//   3. It joins all their wait lists and parks, and then leaves the lists that did not wake it.
class ChannelCore::Selection {
 public:
  Selection(std::span<Transfer> cases, std::span<Transfer*> scratch) : cases_(cases) {
    std::size_t count = 0;
    for (Transfer& each : cases) {
      if (each.channel || each.event) {
        scratch[count] = &each;
        std::swap(scratch[count], scratch[pick_below(count + 1)]);
        ++count;
      }
      if (!earliest_ || each.deadline < earliest_->deadline) earliest_ = &each;
    }
    shuffled_ = scratch.first(count);
    const std::span<Transfer*> sorted = scratch.last(count);
    std::ranges::copy(shuffled_, sorted.begin());
    std::ranges::sort(sorted, {}, lock_of);
    lock_order_ = sorted.first(count - std::ranges::unique(sorted, {}, lock_of).size());
  }

  Result<const Transfer*> choose() {
    const Transfer* chosen = nullptr;
    Status status = give_way_if_due(chosen);
    const Deadline deadline = earliest_ ? earliest_->deadline : Deadline::never();
    const bool is_due = deadline.has_passed();
    if (status && !chosen && is_due) chosen = pick_competitor();
    if (status && !chosen) {
      Attempt attempt;
      status = try_each(attempt, chosen);
      if (status && !chosen) status = wait_for_one(deadline, is_due, chosen);
    }
    if (!status) return fail_during("select", status.error());
    return chosen;
  }

 private:
  static WaitLock* lock_of(const Transfer* each) { return each->event ? &each->event->lock : &each->channel->lock_; }

  static WaitList& waiters_of(const Transfer* each) {
    if (each->event) return each->event->waiters;
    return each->sends ? each->channel->senders_ : each->channel->receivers_;
  }

  static bool has_happened(const Transfer& each) {
    return each.event->is_set || (each.is_hint && each.event->times_set != each.times_set);
  }

  void lock_all() const {
    for (const Transfer* each : lock_order_) lock_of(each)->lock();
  }

  void unlock_all() const {
    for (const Transfer* each : lock_order_) lock_of(each)->unlock();
  }

  // `checkpoint_in` for all the locks. It chooses a case whose channel is destroyed, or whose event is set, meanwhile.
  Status give_way_if_due(const Transfer*& chosen) const {
    if (const Fiber* fiber = current_fiber(); !fiber || fiber->budget > 0) return checkpoint();
    lock_all();
    for (Transfer* each : lock_order_) {
      ++lock_of(each)->holders;
      if (each->event && !each->is_hint) each->times_set = each->event->times_set;
    }
    unlock_all();
    const Status status = checkpoint();
    for (const Transfer* each : lock_order_) {
      WakeList woken;
      const std::lock_guard guard(*lock_of(each));
      if (lock_of(each)->is_dying || (each->event && each->event->times_set != each->times_set)) chosen = each;
      end_hold(*lock_of(each), woken);
    }
    return status;
  }

  // Without this pass, a busy channel would starve a tick that is due or a stream that is ready.
  const Transfer* pick_competitor() {
    std::size_t count = 0;
    for (const Transfer& each : cases_) {
      if (each.competes && each.deadline.has_passed() && pick_below(++count) == 0) earliest_ = &each;
    }
    return count != 0 && pick_below(count + shuffled_.size()) < count ? earliest_ : nullptr;
  }

  // If it succeeds and chooses none, it leaves every lock held.
  Status try_each(Attempt& attempt, const Transfer*& chosen) const {
    using enum Attempt::Outcome;
    lock_all();
    for (std::size_t tried = 0; tried < shuffled_.size();) {
      Transfer& each = *shuffled_[tried++];
      const Attempt::Outcome outcome = each.channel ? attempt.make(each) : has_happened(each) ? settled : must_wait;
      if (outcome == must_wait) continue;
      unlock_all();
      if (outcome == settled) {
        chosen = &each;
        break;
      }
      if (!each.channel->add_spare_cell()) return Errc::out_of_memory;
      lock_all();
      tried = 0;
    }
    return {};
  }

  // With every lock held, which it releases.
  Status wait_for_one(Deadline deadline, bool is_due, const Transfer*& chosen) const {
    const bool is_external = std::ranges::any_of(cases_, &Transfer::is_external);
    Wait wait({.kind = is_external ? WaitKind::select_on_streams : WaitKind::select, .deadline = deadline});
    Status status = is_due ? Errc::timed_out : wait.arm();
    for (Transfer* each : status ? shuffled_ : std::span<Transfer*>())
      wait.enlist(waiters_of(each), *each, *lock_of(each));
    unlock_all();
    chosen = earliest_;
    if (status) {
      status = wait.park();
      for (Transfer* each : shuffled_) {
        if (each->served || each->refused) {
          chosen = each;  // Its channel may be gone by now.
        } else {
          leave(waiters_of(each), *each);
        }
      }
    }
    return status.error() == Errc::timed_out ? Status() : status;
  }

  std::span<Transfer> cases_;
  std::span<Transfer*> shuffled_;       // The channels and events.
  std::span<Transfer*> lock_order_;     // One for each of their locks, by address, so that two selects cannot deadlock.
  const Transfer* earliest_ = nullptr;  // By its deadline.
};

Result<std::size_t> ChannelCore::select(std::span<Transfer> transfers, std::span<Transfer*> scratch) {
  POLDER_TRY_ASSIGN(const Transfer* chosen, Selection(transfers, scratch).choose());
  return static_cast<std::size_t>(chosen - transfers.data());
}

}  // namespace detail

Result<> select(std::span<Case> cases) {
  for (;;) {
    std::vector<detail::Transfer> transfers;
    const Result<std::size_t> chosen = allocating([&] {
      transfers.reserve(cases.size());
      std::vector<detail::Transfer*> scratch(2 * cases.size());
      for (const Case& each : cases) transfers.push_back(each.held_->describe());
      return detail::ChannelCore::select(transfers, scratch);
    });
    for (const Case& each : cases) each.held_->withdraw();
    if (!chosen) return fail(chosen.error());
    if (cases[*chosen].held_->confirm()) return cases[*chosen].held_->handle(transfers[*chosen].served);
  }
}

}  // namespace polder
