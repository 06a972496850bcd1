#include "backends/wasi/wasi_poller.hpp"

#include <algorithm>

namespace polder::detail {

namespace {

using namespace std::chrono_literals;

// A watch counts as quiet after this long without progress.
constexpr auto quiet_after = 100ms;

// While there are busy watches, the quiet ones are polled this seldom, for each of them and at most. The
// first is several times what a host spends on an entry, and the second bounds their added latency.
constexpr auto period_for_each = 20us;
constexpr auto longest_period = 35ms;

// Fewer than this are not worth leaving out.
constexpr std::size_t fewest_to_skip = 32;

// In a smaller batch, the second park costs a writer more than warm caches save.
constexpr std::size_t fewest_to_postpone = 4;

}  // namespace

Status WasiPoller::complete(Watch& watch, Start start) {
  if (start == Start::now) (*watch.attempt)();
  if (watch.is_done) return {};
  if (!claim_room(1)) return Errc::out_of_memory;
  if (start == Start::with_batch) {
    watch.list = &postponed_;
    postponed_.push_back(watch);
  } else {
    add(watch);
  }
  Status status;
  while (status && !watch.is_done) {
    status = watch.desc->wait(watch.lane);
    if (status && !watch.is_done && watch.list != &postponed_) (*watch.attempt)();  // The event is not the poller's.
  }
  remove(watch);
  release_room(1);
  // Whatever ended the wait, a call gets one attempt: what came in time may not have been polled for yet.
  if (!watch.is_done && start != Start::now) (*watch.attempt)();
  return watch.is_done ? Status() : status;
}

Result<> WasiPoller::claim_room(std::size_t watches) {
  if (const std::size_t needed = claimed_ + watches; needed > batch_.capacity()) [[unlikely]] {
    POLDER_TRY(allocating([&] {
      reserve(2 * needed);
      batch_.reserve(2 * needed);
    }));
  }
  claimed_ += watches;
  return {};
}

void WasiPoller::add(Watch& watch) {
  if (watch.list) return;
  // A false event makes a watch no busier than it was.
  const bool is_quiet = last_poll_ - watch.since > quiet_after;
  watch.list = is_quiet ? &quiet_ : &busy_;
  watch.list->push_back(watch);
  quiet_count_ += is_quiet ? 1 : 0;
}

void WasiPoller::remove(Watch& watch) {
  if (!watch.list) return;
  quiet_count_ -= watch.list == &quiet_ ? 1 : 0;
  std::exchange(watch.list, nullptr)->remove(watch);
}

void WasiPoller::fire(Watch& watch, WakeList& woken) {
  if (watch.attempt) {
    (*watch.attempt)();
    if (!watch.is_done) return;
  }
  remove(watch);
  if (watch.desc) watch.desc->notify(Events::in(watch.lane), woken);
}

Clock::duration WasiPoller::quiet_period() const {
  return std::min<Clock::duration>(period_for_each * quiet_count_, longest_period);
}

bool WasiPoller::run_postponed(WakeList& woken) {
  const bool has_any = !postponed_.empty();
  while (Watch* watch = postponed_.front()) {
    remove(*watch);
    fire(*watch, woken);
    if (!watch->is_done) add(*watch);
  }
  return has_any;
}

void WasiPoller::poll(Duration timeout, WakeList& woken) {
  batch_left_ = 0;
  // The writers go on to read, so the next poll is soon enough, and has them on its list.
  if (run_postponed(woken)) return;

  const Time now = last_poll_ = platform::now();
  const bool would_only_sleep = busy_.empty() && timeout != Duration();
  const bool is_full = quiet_count_ < fewest_to_skip || now >= next_full_poll_ || would_only_sleep;

  batch_.clear();
  for (Watch* watch = quiet_.front(); is_full && watch; watch = List<Watch>::after(*watch)) batch_.push_back(watch);
  for (Watch* watch = busy_.front(); watch;) {
    Watch& current = *std::exchange(watch, List<Watch>::after(*watch));
    batch_.push_back(&current);
    if (now - current.since > quiet_after) {
      remove(current);
      add(current);
    }
  }
  if (batch_.empty() && timeout == Duration()) return;

  const std::size_t before = woken.size();
  poll_host(batch_, is_full ? timeout : std::min(timeout, Duration(next_full_poll_ - now)), woken);
  if (woken.size() - before >= fewest_to_postpone) batch_left_ = woken.size() - before;
  last_poll_ = platform::now();
  if (is_full) next_full_poll_ = last_poll_ + quiet_period();
}

}  // namespace polder::detail
