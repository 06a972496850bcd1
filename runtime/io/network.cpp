#include "runtime/io/network.hpp"

#include <polder/capabilities.hpp>

namespace polder::detail {

// The emptier of the next two in turn, which also evens out what closing has made uneven.
std::size_t Network::choose_processor() {
  const std::size_t first = next_choice_.fetch_add(1, std::memory_order_relaxed) % pools_.size();
  const std::size_t second = (first + 1) % pools_.size();
  return pools_[second].in_use() < pools_[first].in_use() ? second : first;
}

Result<Owned<StreamHandle>> Network::dial(const Address&, const DialOptions&) { return unsupported(Capability::dial); }
Result<std::vector<Address>> Network::resolve(const std::string&, Family) { return unsupported(Capability::names); }
Result<Owned<DatagramHandle>> Network::open_udp(const UdpSetup&) { return unsupported(Capability::udp); }
Result<Owned<ListenerHandle>> Network::listen_unix(const std::string&) { return unsupported(Capability::unix_sockets); }
Result<Owned<StreamHandle>> Network::dial_unix(const std::string&) { return unsupported(Capability::unix_sockets); }
Result<std::pair<Owned<StreamHandle>, Owned<StreamHandle>>> Network::open_pipe() {
  return unsupported(Capability::pipes);
}
Result<Owned<StreamHandle>> Network::open_standard_input() { return unsupported(Capability::standard_input); }
Result<Owned<WatchHandle>> Network::watch_descriptor(std::intptr_t) {
  return unsupported(Capability::foreign_descriptors);
}
Result<Owned<StreamHandle>> Network::watch_signals(std::span<const Signal>) { return unsupported(Capability::signals); }
Result<Owned<Handle>> Network::adopt(std::intptr_t, Adopted) { return unsupported(Capability::foreign_descriptors); }
Result<Child> Network::start_process(const std::vector<std::string>&, const ProcessOptions&) {
  return unsupported(Capability::processes);
}

}  // namespace polder::detail
