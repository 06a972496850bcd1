// Names and standard input.
#include "backends/wasip2/wasip2_network.hpp"

#include <algorithm>

namespace polder::detail {

namespace {

class StandardInput final : public WasiStream {
 public:
  StandardInput(Wasip2Network& network, HostInput input)
      : WasiStream(network, input.pollable.id()), input_(std::move(input)) {}

  Result<std::size_t> read(std::span<std::byte> into) override { return receive(into); }
  void release() override {}

 private:
  Result<std::size_t> read_now(std::span<std::byte> into) override { return input_.read_now(into); }

  HostInput input_;
};

}  // namespace

// WASI looks up both families at once, and the caller keeps the one that it asked for.
Result<std::vector<Address>> Wasip2Network::resolve(const std::string& name, Family /*family*/) {
  const Result<wasi::Id> started = wasi::call<wasi::Id>(wasi::start_lookup, wasi::network(), name.data(), name.size());
  // A resolver fails later. Before it has started, this is how Wasmtime says that it may not.
  if (!started && started.error() == Errc::io_error) {
    return fail(wasi::lookup_denied());
  }
  POLDER_TRY_ASSIGN(const wasi::Id id, started);
  const wasi::Owned<wasi::drop_lookup> lookup(id);
  const wasi::Pollable pollable(wasi::subscribe_lookup(id));
  for (std::vector<Address> addresses;;) {
    POLDER_TRY_ASSIGN(const auto next, poller_.await(pollable, [&] {
      return wasi::call<wasi::Maybe<wasi::IpAddress>>(wasi::next_address, id);
    }));
    if (!next.present) return addresses;
    if (const Address address = wasi::to_address(next.value);
        std::ranges::find(addresses, address) == addresses.end()) {
      addresses.push_back(address);
    }
  }
}

Result<Owned<StreamHandle>> Wasip2Network::open_standard_input() {
  return make_handle<StandardInput>(*this, HostInput(wasi::get_stdin()));
}

Result<std::shared_ptr<Network>> make_network(std::size_t /*processors*/) {
  auto network = std::make_shared<Wasip2Network>();
  POLDER_TRY(network->poller(0).claim_room(1));  // A poll has its clock even with no watch.
  return network;
}

}  // namespace polder::detail
