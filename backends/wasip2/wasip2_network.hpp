#pragma once

#include <vector>

#include "backends/wasi/wasi_stream.hpp"
#include "backends/wasip2/wasip2_poller.hpp"

namespace polder::detail {

class Wasip2Network final : public Network {
 public:
  Wasip2Poller& poller(std::size_t /*processor*/) override { return poller_; }

  Result<Owned<ListenerHandle>> listen(const Address& address, const ListenOptions& options) override;
  Result<Owned<StreamHandle>> dial(const Address& address, const DialOptions& options) override;
  Result<std::vector<Address>> resolve(const std::string& name, Family family) override;
  Result<Owned<DatagramHandle>> open_udp(const UdpSetup& setup) override;
  Result<Owned<StreamHandle>> open_standard_input() override;

  /// Fails with `limit_reached` if there may be no further connection.
  [[nodiscard]] Result<> check_connection_limit() const;
  /// The handle for a socket that has connected.
  Result<Owned<StreamHandle>> adopt_connected(wasi::Owned<wasi::drop_tcp> socket, wasi::Id input, wasi::Id output);

  std::size_t open_connections = 0;

 private:
  Wasip2Poller poller_;
};

}  // namespace polder::detail
