#pragma once

#include <atomic>
#include <mutex>
#include <vector>

#include "backends/iocp/completion_port.hpp"
#include "backends/sockets/socket_setup.hpp"
#include "runtime/io/network.hpp"

namespace polder::detail {

class Socket;

/// Lets another fiber end a parked `poll_socket`, and every later one until `resume`.
class PollStopper {
 public:
  void stop();
  void resume() { is_stopped_.store(false); }
  [[nodiscard]] bool is_stopped() const { return is_stopped_.load(); }

  /// `Operation::await`, during which `stop` cancels the operation.
  Status await(Operation& operation, HANDLE target);

 private:
  void track(Operation* operation, HANDLE target);

  std::atomic<bool> is_stopped_{false};
  std::mutex mutex_;  // Guards all below.
  Operation* pending_ = nullptr;
  HANDLE target_ = nullptr;
};

class IocpNetwork final : public Network {
 public:
  explicit IocpNetwork(std::size_t processors) : Network(processors), ports_(processors) {}
  /// Call once, before any use.
  Result<> open();
  ~IocpNetwork() override;

  CompletionPort& poller(std::size_t processor) override { return ports_[processor]; }

  /// Whether an operation on a TCP socket that succeeds at once may do without its packet.
  [[nodiscard]] bool may_skip_packets() const { return may_skip_packets_; }

  /// Whether `select` would report the socket, by its base handle, as ready. With `may_park`, it waits for
  /// that. At most one call may be parked on a socket: the driver mixes up their answers.
  Result<bool> poll_socket(PollDesc& desc, HANDLE base, Interest interest, bool may_park,
                           PollStopper* stopper = nullptr);
  /// Such a parked call, for a hang-up. Fails with `would_block` if it is stopped.
  Result<HangUp> poll_for_hang_up(PollDesc& desc, HANDLE base, HangUp extent, PollStopper& stopper);

  [[nodiscard]] bool is_dual_stack() const override { return true; }

  Result<Owned<ListenerHandle>> listen(const Address& address, const ListenOptions& options) override;
  Result<Owned<StreamHandle>> dial(const Address& address, const DialOptions& options) override;
  Result<std::vector<Address>> resolve(const std::string& name, Family family) override;
  Result<Owned<DatagramHandle>> open_udp(const UdpSetup& setup) override;
  Result<std::pair<Owned<StreamHandle>, Owned<StreamHandle>>> open_pipe() override;
  Result<Owned<StreamHandle>> open_standard_input() override;
  Result<Owned<WatchHandle>> watch_descriptor(std::intptr_t descriptor) override;
  Result<Owned<StreamHandle>> watch_signals(std::span<const Signal> signals) override;
  Result<Owned<Handle>> adopt(std::intptr_t descriptor, Adopted kind) override;
  Result<Child> start_process(const std::vector<std::string>& command, const ProcessOptions& options) override;

 private:
  Result<Owned<DatagramHandle>> adopt_udp(Socket socket, const SocketFacts& facts);
  Result<> open_socket_driver();
  Result<ULONG> poll_driver(PollDesc& desc, Lane lane, HANDLE base, ULONG events, bool may_park, PollStopper* stopper);

  std::vector<CompletionPort> ports_;
  KernelHandle socket_driver_;
  bool may_skip_packets_ = false;
  bool has_fine_timer_ = false;
};

}  // namespace polder::detail
