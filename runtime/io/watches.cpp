// Waiting for what is not a stream: another library's descriptor, and signals.
#include <polder/descriptor.hpp>
#include <polder/inspect.hpp>
#include <polder/signals.hpp>
#include <string>

#include "runtime/base/signal_relay.hpp"
#include "runtime/io/turn.hpp"

namespace polder {

using namespace detail;

Result<DescriptorWatch> watch_descriptor(std::intptr_t descriptor) {
  POLDER_TRY_ASSIGN(auto handle, allocating([&] {
                      return with_network("watch descriptor", std::to_string(descriptor),
                                          [&](Network& network) { return network.watch_descriptor(descriptor); });
                    }));
  return Access::make<DescriptorWatch>(std::move(handle));
}

Result<> DescriptorWatch::wait(Interest interest) {
  return with_turn(handle_.get(), lane_for(interest), "wait for a descriptor",
                   [&](WatchHandle& open) { return open.wait_until(interest); });
}

void DescriptorWatch::set_deadline(Deadline deadline) {
  for (const Lane lane : {Lane::read, Lane::write}) detail::set_deadline(handle_.get(), lane, deadline);
}

void DescriptorWatch::close() { close_handle(handle_.get()); }

namespace {

Result<SignalWatch> watch_relayed_signals(std::string_view relay, std::initializer_list<Signal> signals) {
  const std::size_t space = relay.find(' ');
  unsigned wanted = 0;
  for (const Signal signal : signals) wanted |= 1U << static_cast<unsigned>(signal);
  POLDER_TRY_ASSIGN(const Address address, Address::parse(relay.substr(0, space)));
  POLDER_TRY_ASSIGN(TcpStream stream, dial(address));
  POLDER_TRY(stream.write_all(std::string(relay.substr(space + 1)) + static_cast<char>(wanted)));
  std::byte confirmation{};
  POLDER_TRY(stream.read_exactly({&confirmation, 1}));
  return Access::make<SignalWatch>(std::move(stream));
}

}  // namespace

Result<SignalWatch> watch_signals(std::initializer_list<Signal> signals) {
  if (const char* relay = signal_relay(); relay && !is_simulated())
    return allocating([&] { return watch_relayed_signals(relay, signals); });
  POLDER_TRY_ASSIGN(auto handle, with_network("watch signals", {}, [&](Network& network) {
                      return network.watch_signals({signals.begin(), signals.size()});
                    }));
  return Access::make<SignalWatch>(Access::make<HostStream>(std::move(handle)));
}

Result<Signal> SignalWatch::wait() {
  std::byte number{};
  if (const Result<> read = queue_.read_exactly({&number, 1}); !read) {
    return fail_during("wait for a signal", read.error().code());
  }
  return static_cast<Signal>(number);
}

}  // namespace polder
