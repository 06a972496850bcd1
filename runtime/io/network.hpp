#pragma once

#include <array>
#include <functional>
#include <memory>
#include <polder/signals.hpp>
#include <polder/tcp.hpp>
#include <string>
#include <utility>
#include <vector>

#include "runtime/contract/poller.hpp"
#include "runtime/io/handle.hpp"

namespace polder::detail {

struct UdpSetup {
  struct Membership {
    Address group;
    std::uint32_t interface_index = 0;  // Zero lets the system choose.
    int hops = 1;
    bool loops_back = true;
  };

  Address local;
  std::optional<Address> peer{};
  std::optional<Membership> membership{};  // Only with `Capability::multicast`.
};

enum class Adopted : std::uint8_t { tcp_stream, tcp_listener, udp_socket, unix_listener, stream };

struct Child {
  Owned<ProcessHandle> process;
  std::int64_t id = 0;
  std::array<Owned<StreamHandle>, 3> pipes;  // By the child's descriptor. Null for one that is no pipe.
};

/// Opens one run's sockets, pipes and the like. The calls come from its fibers, and may park. Those that a backend
/// leaves out fail with `not_supported`. It owns the pollers, since handles need them even after the run.
class Network : public std::enable_shared_from_this<Network> {
 public:
  explicit Network(std::size_t processors = 1) : pools_(processors) {}
  Network(const Network&) = delete;
  Network& operator=(const Network&) = delete;
  virtual ~Network() = default;

  virtual Poller& poller(std::size_t processor) = 0;

  /// Whether a socket that is bound to `[::]` serves IPv4 too.
  [[nodiscard]] virtual bool is_dual_stack() const { return false; }
  /// Whether `listen` can honour `reuse_port`. If not, it is never asked to.
  [[nodiscard]] virtual bool can_share_ports() const { return false; }

  virtual Result<Owned<ListenerHandle>> listen(const Address& address, const ListenOptions& options) = 0;
  virtual Result<Owned<StreamHandle>> dial(const Address& address, const DialOptions& options);
  /// The name's addresses of one family, with any port. None is `name_not_found`.
  virtual Result<std::vector<Address>> resolve(const std::string& name, Family family);
  virtual Result<Owned<DatagramHandle>> open_udp(const UdpSetup& setup);
  virtual Result<Owned<ListenerHandle>> listen_unix(const std::string& path);
  virtual Result<Owned<StreamHandle>> dial_unix(const std::string& path);
  /// The reading end, then the writing end.
  virtual Result<std::pair<Owned<StreamHandle>, Owned<StreamHandle>>> open_pipe();
  /// Null if there is none to be had.
  virtual std::unique_ptr<KernelBuffer> open_kernel_buffer() { return nullptr; }
  virtual Result<Owned<StreamHandle>> open_standard_input();
  virtual Result<Owned<WatchHandle>> watch_descriptor(std::intptr_t descriptor);
  /// A handle that reads one byte, the value of the `Signal`, for each signal.
  virtual Result<Owned<StreamHandle>> watch_signals(std::span<const Signal> signals);
  /// Returns the type of handle that fits `kind`, and has then closed `descriptor`. The handle of a connection has its
  /// `peer`, and so has a connected UDP socket.
  virtual Result<Owned<Handle>> adopt(std::intptr_t descriptor, Adopted kind);
  virtual Result<std::vector<std::intptr_t>> take_activated_sockets() { return {}; }
  /// No text holds a NUL, and there is a program.
  virtual Result<Child> start_process(const std::vector<std::string>& command, const ProcessOptions& options);

  /// Whether it is a forked child's copy of its parent's.
  [[nodiscard]] bool is_inherited() const { return fork_depth_ != platform::fork_depth(); }

 private:
  friend class Handle;

  std::size_t choose_processor();

  std::vector<PollDescPool> pools_;  // One for each processor.
  const unsigned fork_depth_ = platform::fork_depth();
  alignas(64) std::atomic<std::size_t> next_choice_{0};
};

/// Makes the target's network, with a poller for each processor. Each target links one definition.
Result<std::shared_ptr<Network>> make_network(std::size_t processors);

/// Runs a lookup that blocks on a thread kept for lookups. If the fiber is cancelled, this returns at
/// once, and a lookup that has started is left to finish alone.
Result<std::vector<Address>> run_blocking_lookup(std::function<Result<std::vector<Address>>()> lookup);

}  // namespace polder::detail
