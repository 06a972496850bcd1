#pragma once

#include <polder/sync.hpp>

#include "backends/posix/descriptor_poller.hpp"
#include "backends/system/system_call.hpp"
#include "runtime/io/network.hpp"

namespace polder::detail {

/// The sockets of Linux, macOS and FreeBSD, over any of their pollers.
class PosixNetwork : public Network {
 public:
  using Pollers = std::vector<std::unique_ptr<DescriptorPoller>>;

  explicit PosixNetwork(Pollers pollers) : Network(pollers.size()), pollers_(std::move(pollers)) {}

  /// Makes a `Kind` of poller for each processor, and calls its `open`.
  template <class Kind>
  static Result<Pollers> open_pollers(std::size_t processors) {
    Pollers pollers;
    while (pollers.size() < processors) {
      auto poller = std::make_unique<Kind>();
      POLDER_TRY(poller->open());
      pollers.push_back(std::move(poller));
    }
    return pollers;
  }

  DescriptorPoller& poller(std::size_t processor) final { return *pollers_[processor]; }

  /// The `StreamSocket` for a TCP socket that is connected or connecting.
  virtual Result<Owned<StreamHandle>> adopt_tcp(Descriptor socket);

  [[nodiscard]] bool is_dual_stack() const final { return true; }
  [[nodiscard]] bool can_share_ports() const final { return true; }

  Result<Owned<ListenerHandle>> listen(const Address& address, const ListenOptions& options) final;
  Result<Owned<StreamHandle>> dial(const Address& address, const DialOptions& options) final;
  Result<std::vector<Address>> resolve(const std::string& name, Family family) final;
  Result<Owned<DatagramHandle>> open_udp(const UdpSetup& setup) final;
  Result<Owned<ListenerHandle>> listen_unix(const std::string& path) final;
  Result<Owned<StreamHandle>> dial_unix(const std::string& path) final;
  Result<std::pair<Owned<StreamHandle>, Owned<StreamHandle>>> open_pipe() final;
  std::unique_ptr<KernelBuffer> open_kernel_buffer() final;
  Result<Owned<StreamHandle>> open_standard_input() final;
  Result<Owned<WatchHandle>> watch_descriptor(std::intptr_t descriptor) final;
  Result<Owned<StreamHandle>> watch_signals(std::span<const Signal> signals) final;
  Result<Owned<Handle>> adopt(std::intptr_t descriptor, Adopted kind) final;
  Result<std::vector<std::intptr_t>> take_activated_sockets() final;
  Result<Child> start_process(const std::vector<std::string>& command, const ProcessOptions& options) final;

 private:
  Result<Owned<Handle>> adopt_duplicate(Descriptor duplicate, Adopted kind);
  Result<Owned<ListenerHandle>> adopt_listener(Descriptor socket, bool is_tcp);
  Result<Owned<DatagramHandle>> adopt_udp(Descriptor socket, Family family);

  Pollers pollers_;
  Semaphore process_starts_{16};  // Each holds descriptors with low numbers, which are scarce, until it is done.
};

/// Asks the kernel for the level, which takes no error from a socket. Fails with `would_block`.
Result<> check_ready(int descriptor, Interest interest);

/// A `Kind` of handle that owns one descriptor.
template <class Kind>
class PosixHandle : public Kind {
 public:
  PosixHandle(PosixNetwork& network, Descriptor descriptor) : Kind(network), descriptor_(std::move(descriptor)) {}

  Result<> start_watching() {
    POLDER_TRY(poller().watch(number(), this->desc()));
    is_watched_ = true;
    return {};
  }

  Result<std::intptr_t> native_handle() final { return number(); }

  void release() override {
    if (is_watched_) poller().unwatch(number());
    descriptor_.close();
  }

  void release_in_child() final { descriptor_.close(); }

  [[nodiscard]] int number() const { return descriptor_.get(); }

 protected:
  [[nodiscard]] PosixNetwork& posix_network() const { return static_cast<PosixNetwork&>(this->network()); }
  [[nodiscard]] DescriptorPoller& poller() const { return posix_network().poller(this->processor()); }
  [[nodiscard]] bool is_watched() const { return is_watched_; }

 private:
  Descriptor descriptor_;
  bool is_watched_ = false;
};

/// Makes a handle, and registers it with the poller.
template <class Kind, class... Arguments>
Result<Owned<Kind>> open_watched(PosixNetwork& network, Descriptor descriptor, Arguments&&... arguments) {
  auto handle = make_handle<Kind>(network, std::move(descriptor), std::forward<Arguments>(arguments)...);
  POLDER_TRY(handle->start_watching());
  return handle;
}

}  // namespace polder::detail
