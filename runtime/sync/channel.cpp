#include <mutex>
#include <polder/detail/channel_core.hpp>

#include "runtime/scheduler/worker.hpp"
#include "runtime/sync/channel_attempt.hpp"

namespace polder::detail {

namespace {

std::unexpected<Error> transfer_failure(bool sends, Errc code) {
  if (code == Errc::would_block) return fail(code);  // Routine, so it allocates nothing.
  return fail_during(sends ? "channel send" : "channel receive", code);
}

}  // namespace

ChannelCore::~ChannelCore() {
  close();
  evict(receivers_, lock_);
  for (List<Cell>* cells : {&full_, &spare_}) {
    while (Cell* cell = cells->pop_front()) type_.delete_cell(cell);
  }
}

bool ChannelCore::add_spare_cell() {
  Cell* cell = type_.new_cell();
  if (!cell) return false;
  const std::lock_guard guard(lock_);
  spare_.push_front(*cell);
  ++spare_count_;
  return true;
}

// Takes a cell that was filled outside the lock, and ends the caller's hold.
void ChannelCore::publish(Cell& cell, WakeList& woken) {
  const ItemType& type = type_;
  std::unique_lock guard(lock_);
  while (const Transfer* receiver = serve_first(receivers_, woken)) {
    const Transfer* sender = serve_first(senders_, woken);
    if (!sender) {
      if (--size_ == 0 && closed_) refuse_all(receivers_, woken);
      end_hold(lock_, woken);
    }
    guard.unlock();
    type.load(cell, receiver->item);
    if (!sender) {
      type.delete_cell(&cell);
      return;
    }
    type.store(sender->item, cell);
    guard.lock();
  }
  full_.push_back(cell);
  end_hold(lock_, woken);
}

Result<> ChannelCore::transfer(void* item, bool sends, bool may_wait) {
  Transfer transfer{{}, this, item, sends};
  Status status = may_wait ? checkpoint_in(lock_) : Status();
  while (status) {
    Attempt::Outcome outcome{};
    {
      Attempt attempt;
      lock_.lock();
      outcome = attempt.make(transfer);
      if (outcome != Attempt::Outcome::must_wait || !may_wait) lock_.unlock();
    }
    if (outcome == Attempt::Outcome::settled) break;
    if (outcome == Attempt::Outcome::needs_a_cell) {
      if (!add_spare_cell()) status = Errc::out_of_memory;
      continue;
    }
    const WaitKind kind = sends ? WaitKind::channel_send : WaitKind::channel_receive;
    status = may_wait ? wait_in(sends ? senders_ : receivers_, transfer, lock_, {kind}) : Errc::would_block;
    break;
  }
  if (transfer.served) return {};
  return transfer_failure(sends, status ? Errc::closed : status.error());
}

void ChannelCore::close() {
  WakeList woken;
  const std::lock_guard guard(lock_);
  closed_ = true;
  refuse_all(senders_, woken);
  if (size_ == 0) refuse_all(receivers_, woken);
}

std::size_t ChannelCore::size() const {
  const std::lock_guard guard(lock_);
  return size_;
}

}  // namespace polder::detail
