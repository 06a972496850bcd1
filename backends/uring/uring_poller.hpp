#pragma once

#include <atomic>

#include "backends/epoll/epoll_poller.hpp"
#include "backends/posix/posix_network.hpp"
#include "backends/uring/ring.hpp"

namespace polder::detail {

// Linux's batching poller. epoll says which sockets are ready. The ring then makes all their reads in one system call,
// and the writes of the fibers that those wake in another.
//
// No request ever waits in the ring. The kernel finishes such a request on the thread that submitted it: either by
// interrupting whatever call that thread is in, or with `DEFER_TASKRUN` only once it polls again, which would put a
// held worker's sockets beyond anybody's reach. So only the worker submits, and a stand-in leaves each call to its
// fiber.
class UringPoller final : public EpollPoller {
 public:
  /// One call that does not block. It lives on its fiber's stack.
  struct Transfer : Link<> {
    static constexpr int not_made = -EAGAIN;

    int socket = -1;
    std::span<std::byte> bytes;
    PollDesc* writer = nullptr;  // Null for a read.
    int result = not_made;       // A count, or an `errno` negated.
    std::atomic<bool> is_settled = false;
  };

  /// Call once, before any use.
  Result<> open() override;

  void poll(Duration timeout, WakeList& woken) override;
  void poll_as_stand_in(WakeList& woken) override;

  /// Keeps a write for the next poll, if the caller is one of several fibers that its worker's last poll woke. That
  /// poll sets `is_settled`, as its last use of the write, and then notifies `writer`.
  bool postpone(Transfer& write);

 private:
  void take_pending_read(void* read) override { reads_.push_back(*static_cast<Transfer*>(read)); }
  bool has_pending_writes() override;
  List<Transfer> take_writes();
  void make(const List<Transfer>& transfers);

  Ring ring_;
  List<Transfer> reads_;

  SpinLock lock_;  // Guards all below.
  List<Transfer> writes_;
  const Worker* gatherer_ = nullptr;
  std::size_t room_for_writes_ = 0;
};

/// The sockets of Linux, with TCP's transfers in batches.
class UringNetwork final : public PosixNetwork {
 public:
  static Result<std::shared_ptr<Network>> open(std::size_t processors);

  using PosixNetwork::PosixNetwork;

  Result<Owned<StreamHandle>> adopt_tcp(Descriptor socket) override;
};

}  // namespace polder::detail
