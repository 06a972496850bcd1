#include <poll.h>

#include <algorithm>
#include <array>

#include "backends/posix/stream_socket.hpp"
#include "backends/uring/uring_backend.hpp"

namespace polder::detail {

namespace {

constexpr std::size_t largest_transfer = std::size_t{1} << 30U;  // A result is an `int`.

/// A TCP connection whose slots hear only of completions. It is not registered with epoll.
class UringSocket final : public StreamSocket {
 public:
  UringSocket(UringBackend& backend, Descriptor socket) : StreamSocket(backend, std::move(socket), true) {}

  Result<std::size_t> read(std::span<std::byte> into) override {
    io_uring_sqe entry{};
    io_uring_prep_recv(&entry, number(), into.data(), std::min(into.size(), largest_transfer), 0);
    if (was_emptied_) entry.ioprio |= IORING_RECVSEND_POLL_FIRST;  // Saves the kernel an attempt.
    UringBackend::Request request{&desc(), Lane::read};
    Result<std::size_t> count = ring().perform(entry, request);
    was_emptied_ = !(request.flags & IORING_CQE_F_SOCK_NONEMPTY);
    return count;
  }

  Result<std::size_t> write(std::span<const Bytes> pieces) override {
    if (pieces.size() > 1) return write_gathered(pieces);
    io_uring_sqe entry{};
    io_uring_prep_send(&entry, number(), pieces[0].data(), std::min(pieces[0].size(), largest_transfer), MSG_NOSIGNAL);
    return perform_write(entry);
  }

  Result<> wait_until(Interest /*writable*/) override {
    io_uring_sqe entry{};
    io_uring_prep_poll_add(&entry, number(), POLLOUT);
    POLDER_TRY(perform_write(entry));
    return {};
  }

 private:
  [[nodiscard]] UringBackend& ring() const { return static_cast<UringBackend&>(backend()); }

  Result<std::size_t> perform_write(const io_uring_sqe& entry) {
    UringBackend::Request request{&desc(), Lane::write};
    return ring().perform(entry, request);
  }

  [[gnu::noinline]] Result<std::size_t> write_gathered(std::span<const Bytes> pieces) {
    std::array<iovec, max_write_pieces> vectors;  // NOLINT(*-member-init): filled as far as it is used.
    std::ranges::transform(pieces, vectors.begin(),
                           [](Bytes piece) { return iovec{const_cast<std::byte*>(piece.data()), piece.size()}; });
    msghdr message{};
    message.msg_iov = vectors.data();
    message.msg_iovlen = pieces.size();
    io_uring_sqe entry{};
    io_uring_prep_sendmsg(&entry, number(), &message, MSG_NOSIGNAL);
    return perform_write(entry);
  }

  bool was_emptied_ = false;  // Guarded by the read turn.
};

}  // namespace

Result<OwnedHandle> UringBackend::adopt_tcp(Descriptor socket) {
  return OwnedHandle(new UringSocket(*this, std::move(socket)));
}

}  // namespace polder::detail
