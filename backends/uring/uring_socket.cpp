#include <poll.h>

#include <algorithm>
#include <array>
#include <polder/fiber.hpp>

#include "backends/posix/stream_socket.hpp"
#include "backends/uring/uring_backend.hpp"

namespace polder::detail {

namespace {

constexpr std::size_t largest_transfer = std::size_t{1} << 30U;  // A result is an `int`.
constexpr int ring_send_flags = MSG_NOSIGNAL | MSG_DONTWAIT;

/// A TCP connection whose slots hear only of completions. It is not registered with epoll.
class UringSocket final : public StreamSocket {
 public:
  UringSocket(UringBackend& backend, Descriptor socket) : StreamSocket(backend, std::move(socket), true) {}

  Result<std::size_t> read(std::span<std::byte> into) override {
    io_uring_sqe entry{};
    io_uring_prep_recv(&entry, number(), into.data(), std::min(into.size(), largest_transfer), 0);
    if (was_emptied_) entry.ioprio |= IORING_RECVSEND_POLL_FIRST;  // Saves the kernel an attempt.
    UringBackend::Request request{&desc(), Lane::read};
    for (;;) {
      Result<std::size_t> count = ring().perform(entry, request);
      was_emptied_ = !(request.flags & IORING_CQE_F_SOCK_NONEMPTY);
      if (count || count.error() != Errc::would_block) return count;
      POLDER_TRY(pause(Lane::read));
    }
  }

  // The ring gives up waiting, or blocks one of its threads, when the peer has half-closed: see `wait_until`.
  // So it is told not to wait at all.
  Result<std::size_t> write(std::span<const Bytes> pieces) override {
    return retry_until_writable([&] { return pieces.size() > 1 ? write_gathered(pieces) : write_one(pieces[0]); });
  }

  Result<> wait_until(Interest /*writable*/) override {
    io_uring_sqe entry{};
    io_uring_prep_poll_add(&entry, number(), POLLOUT);
    POLDER_TRY_ASSIGN(const std::size_t events, perform_write(entry));
    // Many kernels also end every poll when the peer has half-closed, though there is no room yet.
    return (events & (POLLOUT | POLLERR | POLLHUP)) != 0 ? Result<>() : pause(Lane::write);
  }

 private:
  [[nodiscard]] UringBackend& ring() const { return static_cast<UringBackend&>(backend()); }

  // Where the ring cannot do the waiting.
  Result<> pause(Lane lane) {
    const Status status = sleep(std::chrono::milliseconds(2)) ? desc().check(lane) : Errc::cancelled;
    return status ? Result<>() : fail(status.error());
  }

  Result<std::size_t> write_one(Bytes bytes) {
    io_uring_sqe entry{};
    io_uring_prep_send(&entry, number(), bytes.data(), std::min(bytes.size(), largest_transfer), ring_send_flags);
    return perform_write(entry);
  }

  Result<std::size_t> perform_write(const io_uring_sqe& entry) {
    UringBackend::Request request{&desc(), Lane::write};
    return ring().perform(entry, request);
  }

  [[gnu::noinline]] Result<std::size_t> write_gathered(std::span<const Bytes> pieces) {
    std::array<iovec, max_write_pieces> vectors;  // Filled as far as it is used.
    std::ranges::transform(pieces, vectors.begin(),
                           [](Bytes piece) { return iovec{const_cast<std::byte*>(piece.data()), piece.size()}; });
    msghdr message{};
    message.msg_iov = vectors.data();
    message.msg_iovlen = pieces.size();
    io_uring_sqe entry{};
    io_uring_prep_sendmsg(&entry, number(), &message, ring_send_flags);
    return perform_write(entry);
  }

  bool was_emptied_ = false;  // Guarded by the read turn.
};

}  // namespace

Result<OwnedHandle> UringBackend::adopt_tcp(Descriptor socket) {
  return OwnedHandle(new UringSocket(*this, std::move(socket)));
}

}  // namespace polder::detail
