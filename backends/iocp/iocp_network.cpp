#include "backends/iocp/iocp_network.hpp"

#include <mmsystem.h>

#include <algorithm>
#include <vector>

#include "backends/sockets/socket_address.hpp"

namespace polder::detail {

namespace {

constexpr UINT timer_period_ms = 1;

// Never undone, since an abandoned lookup may outlast every runtime.
Result<> start_winsock() {
  WSADATA details;
  static const int status = WSAStartup(MAKEWORD(2, 2), &details);
  if (status != 0) return fail(win32_error(static_cast<DWORD>(status)));
  return {};
}

// A layered provider whose sockets are not the kernel's own handles loses packets in the skipping mode.
bool tcp_sockets_are_kernel_handles() {
  std::array<INT, 2> protocols{IPPROTO_TCP, 0};
  std::vector<WSAPROTOCOL_INFOW> providers(32);
  auto size = static_cast<DWORD>(std::span(providers).size_bytes());
  const int count = WSAEnumProtocolsW(protocols.data(), providers.data(), &size);
  return count > 0 && std::all_of(providers.begin(), providers.begin() + count, [](const WSAPROTOCOL_INFOW& provider) {
           return (provider.dwServiceFlags1 & XP1_IFS_HANDLES) != 0;
         });
}

}  // namespace

Result<> IocpNetwork::open() {
  POLDER_TRY(start_winsock());
  for (CompletionPort& port : ports_) POLDER_TRY(port.open());
  may_skip_packets_ = tcp_sockets_are_kernel_handles();
  // Otherwise every timeout is rounded up to the next tick of 15.6 ms.
  has_fine_timer_ = timeBeginPeriod(timer_period_ms) == TIMERR_NOERROR;
  return open_socket_driver();
}

IocpNetwork::~IocpNetwork() {
  if (has_fine_timer_) timeEndPeriod(timer_period_ms);
}

Result<std::vector<Address>> IocpNetwork::resolve(const std::string& name, Family family) {
  return resolve_with_system(name, family);
}

Result<std::shared_ptr<Network>> make_network(std::size_t processors) {
  auto network = std::make_shared<IocpNetwork>(processors);
  POLDER_TRY(network->open());
  return network;
}

}  // namespace polder::detail
