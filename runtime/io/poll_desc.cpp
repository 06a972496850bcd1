#include "runtime/io/poll_desc.hpp"

#include <mutex>
#include <utility>

#include "runtime/scheduler/worker.hpp"

namespace polder::detail {

namespace {

// A token is the record's address, less its six zero bits, above the generation. User-space addresses
// have 48 bits unless a program asks for more.
constexpr unsigned alignment_bits = 6;
constexpr unsigned generation_bits = 64 - (48 - alignment_bits);
constexpr std::uint32_t generation_mask = (1U << generation_bits) - 1;
static_assert(alignof(PollDesc) == 1U << alignment_bits);

}  // namespace

WaitKind PollDesc::wait_kind(Lane lane) const {
  if (in_memory_) return WaitKind::memory_stream;
  return lane == Lane::read ? WaitKind::read : lane == Lane::write ? WaitKind::write : WaitKind::hang_up;
}

Status PollDesc::check(Lane lane) {
  const std::lock_guard guard(lock_);
  return check_locked(lane);
}

Status PollDesc::may_go_on(Lane lane, int cost) {
  const Status status = current_fiber()->checkpoint(cost);
  return status ? check(lane) : status;
}

Status PollDesc::take_turn(Lane lane) {
  lock_.lock();
  if (const Status status = check_locked(lane); !status || !std::exchange(turn_taken_[index(lane)], true)) {
    lock_.unlock();
    return status;
  }
  // No deadline of its own: the one with the turn shares it, and passes the turn on when it is up.
  WaitNode node;
  Status status = wait_in(turn_queues_[index(lane)], node, lock_,
                          {.kind = WaitKind::stream_turn, .cancellable = lane != Lane::control});
  if (!status) return status;
  status = check(lane);
  if (!status) end_turn(lane);
  return status;
}

void PollDesc::force_turn(Lane lane) {
  lock_.lock();
  if (!std::exchange(turn_taken_[index(lane)], true)) {
    lock_.unlock();
    return;
  }
  WaitNode node;
  static_cast<void>(
      wait_in(turn_queues_[index(lane)], node, lock_, {.kind = WaitKind::stream_turn, .cancellable = false}));
}

inline void PollDesc::fire_triggers(WakeList& woken) {
  activity_.set_locked(woken);
  activity_.is_set = false;
}

// The end of the caller's own turn counts as seen.
Trigger PollDesc::after_this_turn() {
  const std::lock_guard guard(lock_);
  return Access::make<Trigger>(TriggerSource{&activity_, activity_.times_set + 1}, slots_[index(Lane::read)].deadline,
                               !in_memory_);
}

bool PollDesc::has_event(Lane lane) {
  const std::lock_guard guard(lock_);
  return ready_[index(lane)];
}

void PollDesc::end_turn(Lane lane) {
  WakeList woken;
  const std::lock_guard guard(lock_);
  if (lane == Lane::read) fire_triggers(woken);
  if (!claim_first(turn_queues_[index(lane)], woken)) turn_taken_[index(lane)] = false;
}

Status PollDesc::wait(Lane lane, void* pending_read) {
  Slot& slot = slots_[index(lane)];
  for (;;) {
    lock_.lock();
    if (closing_) {
      lock_.unlock();
      return Errc::closed;
    }
    if (std::exchange(ready_[index(lane)], false)) {
      lock_.unlock();
      return {};
    }
    Parked node{{}, pending_read};
    const Status status = wait_in(slot.parked, node, lock_, {.kind = wait_kind(lane), .deadline = slot.deadline});
    if (node.served) return {};
    if (!status && status.error() != Errc::timed_out) return status;
    // The deadline may have moved since the fiber parked.
    if (const Status checked = check(lane); !checked) return checked;
  }
}

void PollDesc::wait_regardless(Lane lane) {
  for (;;) {
    lock_.lock();
    if (std::exchange(ready_[index(lane)], false)) {
      lock_.unlock();
      return;
    }
    Parked node;
    static_cast<void>(
        wait_in(slots_[index(lane)].parked, node, lock_, {.kind = wait_kind(lane), .cancellable = false}));
    if (node.served) return;
  }
}

Result<HangUp> PollDesc::hang_up(HangUp extent) {
  const std::lock_guard guard(lock_);
  if (input_ended_ && output_ended_) return HangUp::both;
  if (input_ended_ && extent == HangUp::input) return HangUp::input;
  return fail(Errc::would_block);
}

void* PollDesc::deliver(Events events, WakeList& woken) {
  void* pending_read = nullptr;
  if (events.boundary) saw_boundary_.store(true, std::memory_order_relaxed);
  input_ended_ |= events.input_ended;
  output_ended_ |= events.output_ended;
  const std::array happened{events.read || directions_joined_, events.write || directions_joined_,
                            events.watch || events.input_ended || events.output_ended};
  if (happened[index(Lane::read)] || events.input_ended || events.hint) fire_triggers(woken);
  for (std::size_t side = 0; side < happened.size(); ++side) {
    if (!happened[side]) continue;
    if (WaitNode* node = claim_first(slots_[side].parked, woken)) {
      node->served = true;
      if (side == index(Lane::read)) pending_read = static_cast<Parked*>(node)->pending_read;
    } else {
      ready_[side] = true;
    }
  }
  return pending_read;
}

void PollDesc::notify(Events events, WakeList& woken) {
  const std::lock_guard guard(lock_);
  deliver(events, woken);
}

std::uint64_t PollDesc::token() const {
  return (std::uint64_t{reinterpret_cast<std::uintptr_t>(this)} >> alignment_bits) << generation_bits | generation_;
}

PollDesc& PollDesc::from_token(std::uint64_t token) {
  const auto address = static_cast<std::uintptr_t>((token >> generation_bits) << alignment_bits);
  return *reinterpret_cast<PollDesc*>(address);  // NOLINT(performance-no-int-to-ptr)
}

void* PollDesc::notify_token(std::uint64_t token, Events events, WakeList& woken) {
  PollDesc& desc = from_token(token);
  const std::lock_guard guard(desc.lock_);
  return desc.generation_ == (token & generation_mask) ? desc.deliver(events, woken) : nullptr;
}

void PollDesc::set_deadline(Lane lane, Deadline deadline) {
  WakeList woken;
  const std::lock_guard guard(lock_);
  Slot& slot = slots_[index(lane)];
  // A later deadline needs no wake-up: the fiber finds it when its timer goes off.
  if (deadline >= std::exchange(slot.deadline, deadline)) return;
  claim_all(slot.parked, woken);
  if (lane == Lane::read) fire_triggers(woken);
}

void PollDesc::begin_closing() {
  WakeList woken;
  const std::lock_guard guard(lock_);
  closing_ = true;
  fire_triggers(woken);
  for (Slot& slot : slots_) claim_all(slot.parked, woken);
}

void PollDesc::close_transfers() {
  begin_closing();
  for (const Lane lane : {Lane::read, Lane::write, Lane::watch}) {
    force_turn(lane);
    end_turn(lane);
  }
}

void PollDesc::join_directions() {
  const std::lock_guard guard(lock_);
  directions_joined_ = true;
}

void PollDesc::reset() {
  const std::lock_guard guard(lock_);
  generation_ = (generation_ + 1) & generation_mask;
  closing_ = false;
  directions_joined_ = false;
  in_memory_ = false;
  saw_boundary_.store(false, std::memory_order_relaxed);
  input_ended_ = output_ended_ = false;
  ready_ = {};
  slots_ = {};
}

PollDescPool::~PollDescPool() {
  while (blocks_) delete std::exchange(blocks_, blocks_->next);
}

PollDesc* PollDescPool::take() {
  const std::lock_guard guard(lock_);
  if (unused_) return std::exchange(unused_, unused_->next_unused_);
  return blocks_ && blocks_->used < blocks_->records.size() ? &blocks_->records[blocks_->used++] : nullptr;
}

PollDesc& PollDescPool::acquire() {
  PollDesc* desc = take();
  if (!desc) {
    auto* block = new Block{.used = 1};
    desc = block->records.data();
    const std::lock_guard guard(lock_);
    block->next = std::exchange(blocks_, block);
  }
  in_use_.fetch_add(1, std::memory_order_relaxed);
  return *desc;
}

void PollDescPool::release(PollDesc& desc) {
  desc.reset();
  in_use_.fetch_sub(1, std::memory_order_relaxed);
  const std::lock_guard guard(lock_);
  desc.next_unused_ = std::exchange(unused_, &desc);
}

}  // namespace polder::detail
