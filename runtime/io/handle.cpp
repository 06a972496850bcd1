#include "runtime/io/handle.hpp"

#include <polder/capabilities.hpp>

#include "runtime/io/network.hpp"
#include "runtime/io/held_turn.hpp"

namespace polder::detail {

namespace {

std::unexpected<Error> wrong_kind() { return fail(Errc::not_supported, "not supported by this kind of stream"); }

Capability capability_for(SocketOption option) {
  switch (option) {
    case SocketOption::no_delay:
      return Capability::no_delay;
    case SocketOption::keep_alive_seconds:
      return Capability::keep_alive;
    case SocketOption::receive_buffer_size:
    case SocketOption::send_buffer_size:
      return Capability::buffer_sizes;
  }
  std::unreachable();
}

}  // namespace

Handle::Handle(Network& network)
    : network_(network.shared_from_this()),
      processor_(static_cast<std::uint16_t>(network.choose_processor())),
      desc_(network.pools_[processor_].acquire()) {}

Handle::~Handle() { network_->pools_[processor_].release(desc_); }

void Handle::close(bool resets) {
  if (network_->is_inherited()) [[unlikely]] {
    release_in_child();
    return;
  }
  close_in_turn(desc_, [&] {
    // No call uses the host's resource now, whose number the host may give out again at once.
    if (std::exchange(released_, true)) return;
    if (resets) arrange_reset();
    early_client.reset();
    release();
  });
}

void CloseHandle::operator()(Handle* handle) const {
  handle->close();
  if (handle->network().is_inherited()) return;  // Its locks may have been held when the parent forked.
  handle->desc().outlast_visitors();
  delete handle;
}

Result<std::size_t> Handle::read(std::span<std::byte>) { return wrong_kind(); }
Result<> Handle::check_readable() { return wrong_kind(); }
Result<OwnedHandle> Handle::accept() { return wrong_kind(); }
Result<Datagram> Handle::receive_from(std::span<std::byte>) { return wrong_kind(); }
Result<ExitStatus> Handle::wait_for_exit() { return wrong_kind(); }
Result<std::size_t> Handle::write(std::span<const Bytes>) { return wrong_kind(); }
Result<> Handle::send_to(Bytes, const Address*) { return wrong_kind(); }
Result<std::size_t> Handle::send_file(HostFile&, std::uint64_t, std::size_t) { return wrong_kind(); }
Result<> Handle::wait_until(Interest) { return wrong_kind(); }
Result<> Handle::close_write() { return wrong_kind(); }
Result<> Handle::set_option(SocketOption option, int) { return unsupported(capability_for(option)); }
Result<Address> Handle::local_address() { return unsupported(Capability::addresses); }

Result<std::intptr_t> Handle::native_handle() {
  return supports(Capability::foreign_descriptors) ? wrong_kind() : unsupported(Capability::foreign_descriptors);
}

Result<> Handle::wait_readable() {
  return desc_.retry(Lane::read, [this] { return check_readable(); });
}

Result<HangUp> Handle::wait_for_hang_up(HangUp extent) {
  return desc_.retry(Lane::watch, [&] { return desc_.hang_up(extent); });
}

}  // namespace polder::detail
