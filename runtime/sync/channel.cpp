#include <algorithm>
#include <mutex>
#include <polder/detail/channel_core.hpp>

#include "runtime/scheduler/wait.hpp"
#include "runtime/scheduler/worker.hpp"

namespace polder::detail {

namespace {

std::unexpected<Error> transfer_failure(bool sends, Errc code) {
  if (code == Errc::would_block) return fail(code);  // Routine, so it allocates nothing.
  return fail_during(sends ? "channel send" : "channel receive", code);
}

// A number below `bound`. Off a worker there is no generator, and the clock's low digits do as well.
std::size_t pick_below(std::size_t bound) {
  Worker* worker = platform::current_worker();
  const std::uint64_t random =
      worker ? worker->random() : static_cast<std::uint64_t>(platform::now().time_since_epoch().count() / 100);
  return static_cast<std::size_t>(random % bound);
}

}  // namespace

// With the lock held. Returns true if the transfer is settled: served, or refused by a closed channel.
bool ChannelCore::try_transfer(Transfer& transfer, WakeList& woken) {
  if (transfer.sends && closed_) return true;
  auto* partner = static_cast<Transfer*>(claim_first(transfer.sends ? receivers_ : senders_, woken));
  if (transfer.sends) {
    if (partner) {
      hand_over(transfer.item, partner->item);
    } else if (size_ < capacity_) {
      store(transfer.item);
      ++size_;
    } else {
      return false;
    }
  } else if (size_ != 0) {
    load(transfer.item);
    if (partner) {
      store(partner->item);
    } else {
      --size_;
    }
  } else if (partner) {
    hand_over(partner->item, transfer.item);
  } else {
    return closed_;
  }
  if (partner) partner->served = true;
  transfer.served = true;
  return true;
}

Result<> ChannelCore::transfer(void* item, bool sends, bool may_wait) {
  Transfer transfer{{}, this, item, sends};
  Status status = may_wait ? checkpoint() : Status();
  if (status) {
    WakeList woken;
    lock_.lock();
    if (try_transfer(transfer, woken)) {
      lock_.unlock();
    } else if (may_wait) {
      status = wait_in(waiters_like(transfer), transfer, lock_,
                       {sends ? WaitKind::channel_send : WaitKind::channel_receive});
    } else {
      lock_.unlock();
      status = Errc::would_block;
    }
  }
  if (transfer.served) return {};
  return transfer_failure(sends, status ? Errc::closed : status.error());
}

void ChannelCore::close() {
  WakeList woken;
  const std::lock_guard guard(lock_);
  closed_ = true;
  for (WaitList* list : {&senders_, &receivers_}) {
    while (WaitNode* node = claim_first(*list, woken)) static_cast<Transfer*>(node)->refused = true;
  }
}

std::size_t ChannelCore::size() const {
  const std::lock_guard guard(lock_);
  return size_;
}

Result<std::size_t> ChannelCore::select(std::span<Transfer> transfers, std::span<Transfer*> scratch) {
  if (const Status status = checkpoint(); !status) return fail_during("select", status.error());
  const auto index_of = [&](const Transfer& transfer) {
    return static_cast<std::size_t>(&transfer - transfers.data());
  };

  // Half of `scratch` is the order in which to try the channels, which is random. The other half is the
  // order in which to lock them, which is by address, so that two selects cannot deadlock.
  std::size_t count = 0;
  const Transfer* timeout = nullptr;
  for (Transfer& transfer : transfers) {
    if (transfer.channel) {
      scratch[count] = &transfer;
      std::swap(scratch[count], scratch[pick_below(count + 1)]);
      ++count;
    } else if (!timeout || transfer.deadline < timeout->deadline) {
      timeout = &transfer;
    }
  }
  const std::span<Transfer*> shuffled = scratch.first(count);
  std::span<Transfer*> locking = scratch.last(count);
  std::ranges::copy(shuffled, locking.begin());
  std::ranges::sort(locking, {}, &Transfer::channel);
  locking = locking.first(count - std::ranges::unique(locking, {}, &Transfer::channel).size());
  const auto lock_all = [&] { std::ranges::for_each(locking, [](Transfer* each) { each->channel->lock_.lock(); }); };
  const auto unlock_all = [&] {
    std::ranges::for_each(locking, [](Transfer* each) { each->channel->lock_.unlock(); });
  };

  const Deadline deadline = timeout ? timeout->deadline : Deadline::never();
  const bool is_due = deadline.has_passed();
  // A tick that is due gets a chance before the channels, or a busy one would starve it.
  for (const Transfer& transfer : transfers) {
    if (is_due && transfer.competes && transfer.deadline.has_passed() && pick_below(transfers.size()) == 0) {
      return index_of(transfer);
    }
  }

  WakeList woken;
  lock_all();
  for (Transfer* transfer : shuffled) {
    if (transfer->channel->try_transfer(*transfer, woken)) {
      unlock_all();
      return index_of(*transfer);
    }
  }
  if (is_due) {
    unlock_all();
    return index_of(*timeout);
  }

  Wait wait({.kind = WaitKind::select, .deadline = deadline});
  if (const Status armed = wait.arm(); !armed) {
    unlock_all();
    return fail_during("select", armed.error());
  }
  for (Transfer* transfer : shuffled) {
    transfer->waiter = wait.waiter();
    transfer->channel->waiters_like(*transfer).push_back(*transfer);
  }
  unlock_all();
  const Status status = wait.park();

  const Transfer* chosen = timeout;
  lock_all();
  for (Transfer* transfer : shuffled) {
    if (WaitList& list = transfer->channel->waiters_like(*transfer); list.contains(*transfer)) list.remove(*transfer);
    if (transfer->served || transfer->refused) chosen = transfer;
  }
  unlock_all();
  if (!status && status.error() == Errc::cancelled) return fail_during("select", Errc::cancelled);
  return index_of(*chosen);
}

}  // namespace polder::detail
