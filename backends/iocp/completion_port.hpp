// Windows' completion port. A fiber starts an operation and parks, and the poller wakes it with the packet.
//
//   - An operation's record lives on its fiber's stack, so the fiber always waits for the packet, even after
//     `CancelIoEx`. An operation that finished before the cancel reached it counts as a success.
//   - A handle is closed only with every turn held and its `Probe` cancelled, so never with an operation pending. That
//     would reset the connection.
//   - Windows does not say how much of a cancelled send went out. So a TCP send is never left pending:
//     see `TcpConnection::write`.
#pragma once

#include <array>
#include <atomic>
#include <memory>

#include "backends/system/win32.hpp"
#include "runtime/contract/poller.hpp"
#include "runtime/io/poll_desc.hpp"

namespace polder::detail {

/// One overlapped call, made with the lane's turn held.
struct Operation : OVERLAPPED {
  Operation(PollDesc& owner, Lane direction) : OVERLAPPED{}, desc(owner), lane(direction) {}

  /// Parks until the packet has come. A failure says why the call was cancelled, perhaps too late.
  Status await(HANDLE target) {
    return desc.await_completion(lane, [&] { CancelIoEx(target, this); });
  }

  PollDesc& desc;
  const Lane lane;
};

/// A receive of no bytes that no fiber waits for. It fires the triggers of its record, and may outlast that.
struct Probe : Operation {
  explicit Probe(PollDesc& owner) : Operation(owner, Lane::control), token(owner.token()) {}

  const std::uint64_t token;
  std::shared_ptr<Probe> self;  // Until its packet has come.
};

class CompletionPort final : public Poller {
 public:
  ~CompletionPort() override;

  /// Call once, before any use.
  Result<> open();

  void poll(Duration timeout, WakeList& woken) override;
  void wake() override;

  /// Sends the packets of the handle's operations here, for the rest of its life.
  Result<> attach(HANDLE handle);

  /// Keeps the probe from just before it starts until its packet has come, or it turns out that none will.
  void keep(const std::shared_ptr<Probe>& probe);
  void let_go(Probe& probe);

 private:
  KernelHandle port_;
  std::atomic<std::size_t> probes_ = 0;
  std::array<OVERLAPPED_ENTRY, 256> packets_{};
};

}  // namespace polder::detail
