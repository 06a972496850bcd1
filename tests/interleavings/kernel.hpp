// A backend with no sockets, to whose pollers a scenario posts read events.
#pragma once

#include <polder/runtime.hpp>
#include <vector>

#include "runtime/io/network.hpp"
#include "tests/interleavings/explorer.hpp"

namespace polder::interleavings {

class alignas(64) ModelPoller final : public detail::Poller {
 public:
  void poll(Duration timeout, detail::WakeList& woken) override {
    block_until([this] { return is_woken_ || !tokens_.empty(); }, Deadline(timeout).time());
    is_woken_ = false;
    for (const std::uint64_t token : std::exchange(tokens_, {}))
      detail::PollDesc::notify_token(token, {.read = true}, woken);
  }

  void wake() override {
    step();
    is_woken_ = true;
  }

  void post(auto... tokens) {
    step();
    (tokens_.push_back(tokens), ...);
  }

 private:
  bool is_woken_ = false;
  std::vector<std::uint64_t> tokens_;
};

class Kernel final : public detail::Network {
 public:
  explicit Kernel(std::size_t processors) : Network(processors), pollers_(processors) {}

  ModelPoller& poller(std::size_t processor) override { return pollers_[processor]; }
  detail::PollDesc& new_desc() { return descs_.acquire(); }

  Result<detail::Owned<detail::ListenerHandle>> listen(const Address&, const ListenOptions&) override {
    return fail(Errc::not_supported);
  }

 private:
  std::vector<ModelPoller> pollers_;
  detail::PollDescPool descs_;
};

enum class Monitor : std::uint8_t { off, on };

inline Result<> run_on_a_kernel(unsigned processors, Monitor monitor, const std::function<void(Kernel&)>& body) {
  const auto kernel = std::make_shared<Kernel>(processors);
  if (monitor == Monitor::off) skip_next_thread();
  return Runtime({.processors = processors, .backend = detail::Access::make<Backend>(kernel)}).run([&] {
    body(*kernel);
  });
}

}  // namespace polder::interleavings
