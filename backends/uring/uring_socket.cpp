#include <algorithm>

#include "backends/posix/stream_socket.hpp"
#include "backends/uring/uring_poller.hpp"

namespace polder::detail {

namespace {

using Transfer = UringPoller::Transfer;

// A larger write would hold up the rest of its batch, and gains nothing.
constexpr std::size_t largest_postponed = std::size_t{16} * 1024;

Result<std::size_t> outcome_of(const Transfer& transfer) {
  if (transfer.result >= 0) return static_cast<std::size_t>(transfer.result);
  return fail(transfer_error(Error(static_cast<std::errc>(-transfer.result))));
}

/// A TCP connection whose transfers go with the poller's batches, where there is one to join.
class UringSocket final : public StreamSocket {
 public:
  UringSocket(PosixNetwork& network, Descriptor socket) : StreamSocket(network, std::move(socket), true) {}

  Result<std::size_t> read(std::span<std::byte> into) override {
    if (!is_drained()) return receive(into);
    Transfer transfer{.socket = number(), .bytes = into.first(std::min(into.size(), largest_read))};
    if (desc().wait(Lane::read, &transfer).error() == Errc::closed) return fail(Errc::closed);
    if (transfer.result == Transfer::not_made) return receive(into);
    note_read(static_cast<std::size_t>(std::max(transfer.result, 0)), transfer.bytes.size());
    return outcome_of(transfer);
  }

  Result<std::size_t> write(std::span<const Bytes> pieces) override {
    const Bytes first = pieces.front();
    Transfer transfer{
        .socket = number(), .bytes = {const_cast<std::byte*>(first.data()), first.size()}, .writer = &desc()};
    if (pieces.size() == 1 && first.size() <= largest_postponed &&
        static_cast<UringPoller&>(poller()).postpone(transfer)) {
      // The next poll is soon, so nothing cuts this wait short.
      while (!transfer.is_settled.load(std::memory_order_acquire)) desc().wait_regardless(Lane::write);
    }
    return transfer.result == Transfer::not_made ? StreamSocket::write(pieces) : outcome_of(transfer);
  }
};

}  // namespace

Result<std::shared_ptr<Network>> UringNetwork::open(std::size_t processors) {
  POLDER_TRY_ASSIGN(Pollers pollers, open_pollers<UringPoller>(processors));
  return std::make_shared<UringNetwork>(std::move(pollers));
}

Result<Owned<StreamHandle>> UringNetwork::adopt_tcp(Descriptor socket) {
  return open_watched<UringSocket>(*this, std::move(socket));
}

}  // namespace polder::detail
