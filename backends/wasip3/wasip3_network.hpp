// WASI 0.3 sockets. How they differ from BSD's:
//
//   - A connection is two byte streams. Closing the one that goes out is the half-close.
//   - A listener is a stream of sockets. If accepting fails, it gives a socket on which every call fails so.
//   - There is no `TCP_NODELAY` and no reset, and an IPv6 socket takes no IPv4 clients.
#pragma once

#include "backends/wasip3/conversions.hpp"
#include "runtime/io/network.hpp"

namespace polder::detail {

/// Blocks the instance in the host.
class Wasip3Poller final : public Poller {
 public:
  void poll(Duration timeout, WakeList& woken) override;
  /// With one thread, nobody can call this during a poll.
  void wake() override {}
};

class Wasip3Network final : public Network {
 public:
  Poller& poller(std::size_t /*processor*/) override { return poller_; }

  Result<Owned<ListenerHandle>> listen(const Address& address, const ListenOptions& options) override;
  Result<Owned<StreamHandle>> dial(const Address& address, const DialOptions& options) override;
  Result<std::vector<Address>> resolve(const std::string& name, Family family) override;
  Result<Owned<DatagramHandle>> open_udp(const UdpSetup& setup) override;
  Result<Owned<StreamHandle>> open_standard_input() override;

 private:
  Wasip3Poller poller_;
};

}  // namespace polder::detail
