#pragma once

#include <polder/detail/channel_core.hpp>
#include <utility>

#include "runtime/scheduler/wait.hpp"

namespace polder::detail {

inline Transfer* serve_first(WaitList& list, WakeList& woken) {
  auto* transfer = static_cast<Transfer*>(claim_first(list, woken));
  if (transfer) transfer->served = true;
  return transfer;
}

/// One try at a transfer that does not wait. What it has settled, it carries out when it is destroyed, so declare it
/// before taking the lock.
class ChannelCore::Attempt {
 public:
  enum class Outcome : std::uint8_t { settled, must_wait, needs_a_cell };

  Attempt() = default;
  Attempt(const Attempt&) = delete;
  Attempt& operator=(const Attempt&) = delete;
  ~Attempt() {
    if (transfer_) [[unlikely]] {
      move_values();
      if (cell_ && is_filling_) transfer_->channel->publish(*std::exchange(cell_, nullptr), woken_);
    }
    if (cell_) type_->delete_cell(cell_);
  }

  /// With the lock held. A settled transfer is served, or else its channel is closed.
  Outcome make(Transfer& transfer) {
    ChannelCore& channel = *transfer.channel;
    if (transfer.sends && channel.closed_) return Outcome::settled;
    partner_ = serve_first(transfer.sends ? channel.receivers_ : channel.senders_, woken_);
    if (!transfer.sends) {
      cell_ = channel.full_.pop_front();
      if (!cell_ && !partner_) return channel.closed_ && channel.size_ == 0 ? Outcome::settled : Outcome::must_wait;
      if (!partner_) --channel.size_;
    } else if (!partner_) {
      if (channel.size_ == channel.capacity_) return Outcome::must_wait;
      cell_ = channel.spare_.pop_front();
      if (!cell_) return Outcome::needs_a_cell;
      --channel.spare_count_;
      ++channel.size_;
    }
    transfer.served = true;
    transfer_ = &transfer;
    type_ = &channel.type_;
    is_filling_ = cell_ && (transfer.sends || partner_);
    if (type_->is_plain) {
      carry_out_at_once(channel);
    } else if (is_filling_) {
      ++channel.lock_.holders;
    }
    return Outcome::settled;
  }

 private:
  // Past this many, an emptied cell is freed.
  static constexpr std::uint32_t most_spare_cells = 1024;

  void move_values() const {
    Transfer* sender = transfer_->sends ? transfer_ : partner_;
    Transfer* receiver = transfer_->sends ? partner_ : transfer_;
    if (!cell_) {
      type_->hand_over(sender->item, receiver->item);
      return;
    }
    if (receiver) type_->load(*cell_, receiver->item);
    if (sender) type_->store(sender->item, *cell_);
  }

  void carry_out_at_once(ChannelCore& channel) {
    move_values();
    transfer_ = nullptr;
    if (is_filling_) {
      channel.full_.push_back(*std::exchange(cell_, nullptr));
    } else if (cell_ && channel.spare_count_ < most_spare_cells) {
      channel.spare_.push_front(*std::exchange(cell_, nullptr));
      ++channel.spare_count_;
    }
  }

  WakeList woken_;
  Transfer* transfer_ = nullptr;  // Set while there are values to move.
  Transfer* partner_ = nullptr;
  Cell* cell_ = nullptr;
  const ItemType* type_ = nullptr;
  bool is_filling_ = false;
};

}  // namespace polder::detail
