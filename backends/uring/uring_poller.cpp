#include "backends/uring/uring_poller.hpp"

#include <sys/socket.h>

#include <mutex>
#include <utility>

namespace polder::detail {

namespace {

// Fewer fibers than this are quicker to make their own calls.
constexpr std::size_t smallest_batch = 8;

// These may be the ring's own, and no socket has lost anything by them. So the fiber's own call gives the true answer.
bool is_doubtful(int result) {
  return result == -EINVAL || result == -EOPNOTSUPP || result == -EPERM || result == -ENOMEM || result == -ECANCELED ||
         result == -EINTR;
}

void settle(List<UringPoller::Transfer> writes, WakeList& woken) {
  while (UringPoller::Transfer* write = writes.pop_front()) {
    PollDesc& writer = *write->writer;
    write->is_settled.store(true, std::memory_order_release);
    writer.notify({.write = true}, woken);
  }
}

}  // namespace

Result<> UringPoller::open() {
  POLDER_TRY(EpollPoller::open());  // First, since it makes sure that the ring gets no standard stream's number.
  POLDER_TRY_ASSIGN(ring_, take_ring());
  return {};
}

bool UringPoller::postpone(Transfer& write) {
  const std::lock_guard guard(lock_);
  if (room_for_writes_ == 0 || gatherer_ != platform::current_worker()) return false;
  --room_for_writes_;
  writes_.push_back(write);
  return true;
}

void UringPoller::poll(Duration timeout, WakeList& woken) {
  const std::size_t at_first = woken.size();
  const List<Transfer> writes = take_writes();
  make(writes);
  settle(writes, woken);
  const std::size_t with_writers = woken.size();
  EpollPoller::poll(with_writers == at_first ? timeout : Duration(), woken);
  const List<Transfer> reads = std::exchange(reads_, {});
  const std::size_t batch = woken.size() - with_writers;
  if (batch < smallest_batch || !ring_) return;
  make(reads);
  const std::lock_guard guard(lock_);
  gatherer_ = platform::current_worker();
  room_for_writes_ = batch;
}

void UringPoller::poll_as_stand_in(WakeList& woken) {
  settle(take_writes(), woken);
  EpollPoller::poll(Duration(), woken);
  reads_ = {};
}

bool UringPoller::has_pending_writes() {
  const std::lock_guard guard(lock_);
  room_for_writes_ = 0;
  return !writes_.empty();
}

List<UringPoller::Transfer> UringPoller::take_writes() {
  const std::lock_guard guard(lock_);
  room_for_writes_ = 0;
  return std::exchange(writes_, {});
}

void UringPoller::make(const List<Transfer>& transfers) {
  for (Transfer* next = transfers.front(); next && ring_;) {
    io_uring* const ring = ring_.get();
    unsigned count = 0;
    for (; next && io_uring_sq_space_left(ring) != 0; next = List<Transfer>::after(*next), ++count) {
      io_uring_sqe* entry = io_uring_get_sqe(ring);
      if (next->writer) {
        io_uring_prep_send(entry, next->socket, next->bytes.data(), next->bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
      } else {
        io_uring_prep_recv(entry, next->socket, next->bytes.data(), next->bytes.size(), MSG_DONTWAIT);
      }
      io_uring_sqe_set_data(entry, next);
    }
    while (io_uring_submit_and_wait(ring, count) == -EINTR) continue;
    unsigned head = 0;
    unsigned made = 0;
    io_uring_cqe* completion = nullptr;
    io_uring_for_each_cqe(ring, head, completion) {
      ++made;
      if (!is_doubtful(completion->res))
        static_cast<Transfer*>(io_uring_cqe_get_data(completion))->result = completion->res;
    }
    io_uring_cq_advance(ring, made);
    // As in a sandbox that has begun since. From now on this is plain epoll, and the fibers make their own calls.
    if (made != count) ring_.reset();
  }
}

}  // namespace polder::detail
