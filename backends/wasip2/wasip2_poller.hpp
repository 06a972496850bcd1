// WASI 0.2 sockets. How they differ from BSD's:
//
//   - A write hands its bytes to the host, which may keep them until a flush and send them later still. Each needs a
//     fresh permit, and the next permit says that the flush is done. Only then may the socket be shut down.
//   - Dropping a stream with such a write pending stalls the instance or loses the bytes, depending on
//     the host. So a closed connection lingers here until it is flushed. `SendBuffers` keeps that brief.
//   - A poll may report readiness falsely.
//   - Wasmtime admits that a socket is ready only 128 times between two of its own yields (Tokio's budget). After
//     that, polls leave out the newest sockets and writes get no permit. See `let_host_yield`.
//   - There is no `TCP_NODELAY`, and an IPv6 socket takes no IPv4 clients.
#pragma once

#include <list>
#include <vector>

#include "backends/wasi/wasi_poller.hpp"
#include "backends/wasip2/conversions.hpp"

namespace polder::detail {

/// Renews the host's budget, with a poll for a clock that has run out.
void let_host_yield();

/// An input stream, and the means to wait for it.
struct HostInput {
  explicit HostInput(wasi::Id id) : stream(id), pollable(wasi::subscribe_input(id)) {}

  /// Zero is the end of the stream.
  [[nodiscard]] Result<std::size_t> read_now(std::span<std::byte> into) const;

  wasi::Owned<wasi::drop_input> stream;
  wasi::Pollable pollable;
};

// Wasmtime cannot abort a pending write, so a peer that never reads could hold a closed socket for good. So sockets
// keep their send buffers well under the system's limit. Raising one at the close makes room for that last write, and
// the kernel then deals with the peer as it does for a native program.
struct SendBuffers {
  /// Asks the host once, through any socket.
  static const SendBuffers& find(wasi::Id socket);

  std::uint64_t while_open;
  std::uint64_t at_close;
  bool are_the_kernels;  // If not, the host only pretends to have them.
};

/// The resources of one TCP connection.
struct HostConnection {
  /// How many watches it has.
  static constexpr std::size_t watches = 2;

  HostConnection(wasi::Owned<wasi::drop_tcp> connected, wasi::Id input_id, wasi::Id output_id)
      : socket(std::move(connected)), input(input_id), output(output_id), writable(wasi::subscribe_output(output_id)) {}

  /// How much the host takes in the next write. Never zero.
  [[nodiscard]] Result<std::size_t> write_permit() const;
  /// Ends the stream for the peer, or fails with `would_block` while a write is pending.
  [[nodiscard]] Result<> try_end_output() const;

  wasi::Owned<wasi::drop_tcp> socket;
  HostInput input;
  wasi::Owned<wasi::drop_output> output;
  wasi::Pollable writable;

  // For ending the output, and for lingering.
  WasiPoller::Watch flushed{{}, writable.id(), Lane::write};
  WasiPoller::Watch readable{{}, input.pollable.id(), Lane::read};
  bool input_has_ended = false;
  Time give_up = Time::max();
};

/// One connection, in a node that can join the lingering ones without allocating.
using OwnedConnection = std::list<HostConnection>;

/// It also tends the closed connections that linger.
class Wasip2Poller final : public WasiPoller {
 public:
  /// A connection that outlasted the run may have begun to linger since.
  ~Wasip2Poller() override;

  void finish() override;

  /// Drops the connection now, or once its last write is done. It then gives back the room for its watches.
  void drop_when_flushed(OwnedConnection& connection);
  [[nodiscard]] std::size_t lingering() const { return lingering_.size(); }

  /// Calls `attempt` until it does not give `would_block`, waiting for `pollable` in between.
  template <class Attempt>
  auto await(const wasi::Pollable& pollable, Attempt attempt) {
    PollDesc desc;
    return retry(desc, Lane::read, pollable.id(), attempt);
  }

 private:
  void reserve(std::size_t watches) override;
  void poll_host(const Batch& watches, Duration timeout, WakeList& woken) override;
  void poll_once(const Batch& watches, std::size_t first, std::size_t count, Duration timeout, WakeList& woken);
  void tend_lingerers();
  bool may_drop(HostConnection& connection);

  std::list<HostConnection> lingering_;
  std::vector<wasi::Id> pollables_;
  std::vector<std::uint32_t> ready_;
};

}  // namespace polder::detail
