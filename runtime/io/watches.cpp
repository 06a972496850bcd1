// Waiting for what is not a stream: another library's descriptor, and signals.
#include <polder/descriptor.hpp>
#include <polder/signals.hpp>
#include <string>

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

Result<SignalWatch> watch_signals(std::initializer_list<Signal> signals) {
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
