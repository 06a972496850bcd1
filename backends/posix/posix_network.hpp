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
  virtual Result<OwnedHandle> adopt_tcp(Descriptor socket);

  [[nodiscard]] bool is_dual_stack() const final { return true; }
  [[nodiscard]] bool can_share_ports() const final { return true; }

  Result<OwnedHandle> listen(const Address& address, const ListenOptions& options) final;
  Result<OwnedHandle> dial(const Address& address, const DialOptions& options) final;
  Result<std::vector<Address>> resolve(const std::string& name, Family family) final;
  Result<OwnedHandle> open_udp(const UdpSetup& setup) final;
  Result<OwnedHandle> listen_unix(const std::string& path) final;
  Result<OwnedHandle> dial_unix(const std::string& path) final;
  Result<std::pair<OwnedHandle, OwnedHandle>> open_pipe() final;
  Result<OwnedHandle> open_standard_input() final;
  Result<OwnedHandle> watch_descriptor(std::intptr_t descriptor) final;
  Result<OwnedHandle> watch_signals(std::span<const Signal> signals) final;
  Result<OwnedHandle> adopt(std::intptr_t descriptor, Adopted kind) final;
  Result<std::vector<std::intptr_t>> take_activated_sockets() final;
  Result<Child> start_process(const std::vector<std::string>& command, const ProcessOptions& options) final;

 private:
  Result<OwnedHandle> adopt_duplicate(Descriptor duplicate, Adopted kind);
  Result<OwnedHandle> adopt_listener(Descriptor socket, bool is_tcp);
  Result<OwnedHandle> adopt_udp(Descriptor socket, Family family);

  Pollers pollers_;
  Semaphore process_starts_{16};  // Each holds descriptors with low numbers, which are scarce, until it is done.
};

/// A handle that owns one descriptor.
class PosixHandle : public Handle {
 public:
  PosixHandle(PosixNetwork& network, Descriptor descriptor) : Handle(network), descriptor_(std::move(descriptor)) {}

  /// Makes a `Kind` of handle, and registers it with the poller.
  template <class Kind, class... Arguments>
  static Result<OwnedHandle> open(PosixNetwork& network, Descriptor descriptor, Arguments&&... arguments) {
    auto* handle = new Kind(network, std::move(descriptor), std::forward<Arguments>(arguments)...);
    OwnedHandle owned(handle);
    POLDER_TRY(handle->start_watching());
    return owned;
  }

  Result<> start_watching() {
    POLDER_TRY(poller().watch(number(), desc()));
    is_watched_ = true;
    return {};
  }

  Result<> check_readable() override { return check_ready(Interest::readable); }

  Result<std::intptr_t> native_handle() final { return number(); }

  void release() override {
    if (is_watched_) poller().unwatch(number());
    descriptor_.close();
  }

  void release_in_child() final { descriptor_.close(); }

  [[nodiscard]] int number() const { return descriptor_.get(); }

 protected:
  [[nodiscard]] PosixNetwork& posix_network() const { return static_cast<PosixNetwork&>(network()); }
  [[nodiscard]] DescriptorPoller& poller() const { return posix_network().poller(processor()); }
  [[nodiscard]] bool is_watched() const { return is_watched_; }
  /// Asks the kernel for the level, which takes no error from the socket. Fails with `would_block`.
  [[nodiscard]] Result<> check_ready(Interest interest) const;

 private:
  Descriptor descriptor_;
  bool is_watched_ = false;
};

}  // namespace polder::detail
