// Windows' completion port. A fiber starts an operation and parks, and the poller wakes it with the packet.
//
//   - An operation's record lives on its fiber's stack, so the fiber always waits for the packet, even after
//     `CancelIoEx`. An operation that finished before the cancel reached it counts as a success.
//   - A handle is closed only with every turn held, so never with an operation pending. That would reset
//     the connection.
//   - Windows does not say how much of a cancelled send went out. So a TCP send is never left pending:
//     see `TcpConnection::write`.
#pragma once

#include <array>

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

class CompletionPort final : public Poller {
 public:
  /// Call once, before any use.
  Result<> open();

  void poll(Duration timeout, WakeList& woken) override;
  void wake() override;

  /// Sends the packets of the handle's operations here, for the rest of its life.
  Result<> attach(HANDLE handle);

 private:
  KernelHandle port_;
  std::array<OVERLAPPED_ENTRY, 256> packets_{};
};

}  // namespace polder::detail
