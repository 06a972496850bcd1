#include "runtime/io/network.hpp"

#include <polder/capabilities.hpp>

namespace polder::detail {

// The emptier of the next two in turn, which also evens out what closing has made uneven.
std::size_t Network::choose_processor() {
  const std::size_t first = next_choice_.fetch_add(1, std::memory_order_relaxed) % pools_.size();
  const std::size_t second = (first + 1) % pools_.size();
  return pools_[second].in_use() < pools_[first].in_use() ? second : first;
}

Result<OwnedHandle> Network::dial(const Address&, const DialOptions&) { return unsupported(Capability::dial); }
Result<std::vector<Address>> Network::resolve(const std::string&, Family) { return unsupported(Capability::names); }
Result<OwnedHandle> Network::open_udp(const UdpSetup&) { return unsupported(Capability::udp); }
Result<OwnedHandle> Network::listen_unix(const std::string&) { return unsupported(Capability::unix_sockets); }
Result<OwnedHandle> Network::dial_unix(const std::string&) { return unsupported(Capability::unix_sockets); }
Result<std::pair<OwnedHandle, OwnedHandle>> Network::open_pipe() { return unsupported(Capability::pipes); }
Result<OwnedHandle> Network::open_standard_input() { return unsupported(Capability::standard_input); }
Result<OwnedHandle> Network::watch_descriptor(std::intptr_t) { return unsupported(Capability::foreign_descriptors); }
Result<OwnedHandle> Network::watch_signals(std::span<const Signal>) { return unsupported(Capability::signals); }
Result<OwnedHandle> Network::adopt(std::intptr_t, Adopted) { return unsupported(Capability::foreign_descriptors); }
Result<Child> Network::start_process(const std::vector<std::string>&, const ProcessOptions&) {
  return unsupported(Capability::processes);
}

}  // namespace polder::detail
