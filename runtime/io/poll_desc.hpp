#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <polder/detail/spin_lock.hpp>
#include <polder/stream.hpp>
#include <polder/time.hpp>
#include <utility>

#include "runtime/scheduler/wait.hpp"

namespace polder::detail {

/// Calls in one lane take turns. All but `control`, which is for the quick calls, can also wait: `watch` for the
/// peer to hang up.
enum class Lane : std::uint8_t { read, write, watch, control };

/// What a poller saw.
struct Events {
  bool read = false;
  bool write = false;
  /// The end of the stream, an error or urgent data is queued. From then on, a short read does not
  /// show that the socket is empty.
  bool boundary = false;
  /// The peer will send nothing more, and will take nothing more. The record remembers both.
  bool input_ended = false;
  bool output_ended = false;
  /// For a backend that must look for a hang-up itself.
  bool watch = false;
  /// Input may have come. Only triggers hear of this one.
  bool hint = false;

  static Events in(Lane lane) {
    return {.read = lane == Lane::read, .write = lane == Lane::write, .watch = lane == Lane::watch};
  }
};

// Where fibers wait on one stream. It knows no descriptor type: it shares the waiting, not the I/O.
//
// Each lane that waits has a slot, which is in one of three states:
//
//   from     to       who        when
//   empty    ready    notify     an event comes and nobody waits
//   ready    empty    wait       the event is used, without parking
//   empty    parked   wait       the fiber that has the turn parks
//   parked   empty    notify     the event goes straight to that fiber
//   parked   empty    others     a deadline, a cancellation or closing wakes it, with no event
//
// Any number of triggers wait beside the read lane, without its turn. Whatever could change what a read finds fires
// them: an event, the end of a turn, an earlier deadline, and closing.
//
// One spin lock guards it all. Nothing else is locked while it is held, and a deadline is only a value
// that the waiting fiber sets its own timer by, so there is no lock order to get wrong.
class alignas(64) PollDesc {
 public:
  /// Waits for the lane, and checks that a call may start: it fails with `closed` or `timed_out`, or
  /// with `cancelled` while it waits. The `control` lane can only be `closed`.
  Status take_turn(Lane lane);
  /// Takes the lane if that needs no wait, and a call may start.
  bool try_take_turn(Lane lane) {
    const std::lock_guard guard(lock_);
    return check_locked(lane) && !std::exchange(turn_taken_[index(lane)], true);
  }
  /// Waits for the lane, whatever happens.
  void force_turn(Lane lane);
  void end_turn(Lane lane);

  /// With the turn held, parks until an event, which may be stale. Fails as `take_turn` does.
  /// The poller that brings the event gets `pending_read`, and may do it before the fiber resumes.
  Status wait(Lane lane, void* pending_read = nullptr);

  /// `wait`, which only an event ends.
  void wait_regardless(Lane lane);

  /// Fails with `closed` or `timed_out`.
  Status check(Lane lane);

  /// Between the steps of a long call: spends `cost` of the fiber's budget, and fails as `check` does or
  /// with `cancelled`.
  Status may_go_on(Lane lane, int cost = 1);

  /// For readiness backends: calls `attempt` until it gives anything but `would_block`.
  template <class Attempt>
  auto retry(Lane lane, Attempt attempt) -> decltype(attempt()) {
    for (bool has_waited = false;; has_waited = true) {
      if (auto result = attempt(); result || result.error() != Errc::would_block) return result;
      // A run of false events would otherwise win every race against the deadline's timer.
      Status status = has_waited ? may_go_on(lane) : Status();
      if (status) status = wait(lane);
      if (!status) return fail(status.error());
    }
  }

  /// For completion backends, after submitting an operation whose completion will `notify` exactly
  /// once. If the wait fails, it calls `cancel` and still waits for that completion. It then returns the
  /// failure, which the caller reports only if the operation moved nothing.
  template <class Cancel>
  Status await_completion(Lane lane, Cancel cancel) {
    const Status status = wait(lane);
    if (status) return status;
    cancel();
    wait_regardless(lane);
    return status;
  }

  /// `Stream::when_readable`. It calls `watch` with the read turn held, which is as `StreamHandle::watch_input`.
  template <class Watch>
  Trigger when_readable(Watch watch) {
    if (!try_take_turn(Lane::read)) return Trigger(Time());
    const Trigger trigger = after_this_turn();
    const Result<> ready = watch();
    end_turn(Lane::read);
    return !ready && ready.error() == Errc::would_block ? trigger : Trigger(Time());
  }

  /// Whether an event has come that no `wait` has used.
  [[nodiscard]] bool has_event(Lane lane);

  /// How far the events so far say that the peer has hung up. Fails with `would_block` short of `extent`.
  Result<HangUp> hang_up(HangUp extent);

  void notify(Events events, WakeList& woken);

  /// Stands for this record, in its present use, in the kernel's event data. Never 0 or 1.
  [[nodiscard]] std::uint64_t token() const;
  /// As `notify`, unless the token's record has been released since. Gives the pending read of a reader that it has
  /// woken.
  static void* notify_token(std::uint64_t token, Events events, WakeList& woken);

  void set_deadline(Lane lane, Deadline deadline);

  /// Fails every wait and every new turn from now on.
  void begin_closing();
  /// `begin_closing`, and then waits until the calls that can wait have left.
  void close_transfers();
  /// After that, and before the record goes: waits for the calls that were cancelled while they waited for a turn.
  void drain() { lock_.drain(); }

  [[nodiscard]] bool saw_boundary() const { return saw_boundary_.load(std::memory_order_relaxed); }

  /// Makes an event in either direction wake both, so that one fiber can wait for either.
  void join_directions();

  /// Says, before any use, that only other fibers bring its events. The deadlock check needs to know.
  void mark_as_in_memory() { in_memory_ = true; }

 private:
  friend class PollDescPool;

  struct Parked : WaitNode {
    void* pending_read = nullptr;
  };

  struct Slot {
    Deadline deadline = Deadline::never();
    WaitList parked;  // One at most.
  };

  static PollDesc& from_token(std::uint64_t token);
  static std::size_t index(Lane lane) { return static_cast<std::size_t>(lane); }
  [[nodiscard]] Status check_locked(Lane lane) const {
    if (closing_) return Errc::closed;
    if (lane != Lane::control && slots_[index(lane)].deadline.has_passed()) return Errc::timed_out;
    return {};
  }
  [[nodiscard]] WaitKind wait_kind(Lane lane) const;
  void* deliver(Events events, WakeList& woken);
  Trigger after_this_turn();
  void fire_triggers(WakeList& woken);
  void reset();

  EventCore activity_;  // Of the read lane. It never stays set.
  WaitLock& lock_ = activity_.lock;
  bool closing_ = false;
  bool directions_joined_ = false;
  bool in_memory_ = false;
  std::atomic<bool> saw_boundary_{false};
  bool input_ended_ = false;
  bool output_ended_ = false;
  std::array<bool, 3> ready_{};
  std::array<bool, 4> turn_taken_{};
  std::uint32_t generation_ = 0;
  PollDesc* next_unused_ = nullptr;  // In the pool.
  std::array<Slot, 3> slots_;
  std::array<WaitList, 4> turn_queues_;
};

/// Records are reused but never freed while their poller lives, so a stale token is always safe to check.
class alignas(64) PollDescPool {
 public:
  PollDescPool() = default;
  PollDescPool(const PollDescPool&) = delete;
  PollDescPool& operator=(const PollDescPool&) = delete;
  ~PollDescPool();

  PollDesc& acquire();
  void release(PollDesc& desc);
  [[nodiscard]] std::size_t in_use() const { return in_use_.load(std::memory_order_relaxed); }

 private:
  struct Block {
    std::array<PollDesc, 31> records;
    Block* next = nullptr;
    std::size_t used = 0;
  };

  PollDesc* take();

  SpinLock lock_;
  Block* blocks_ = nullptr;
  PollDesc* unused_ = nullptr;
  std::atomic<std::size_t> in_use_{0};
};

}  // namespace polder::detail
