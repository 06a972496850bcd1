#include "runtime/io/handle.hpp"

#include <polder/capabilities.hpp>

#include "runtime/io/held_turn.hpp"
#include "runtime/io/network.hpp"

namespace polder::detail {

namespace {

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
    before_release(resets);
    release();
  });
}

void Handle::close_and_delete() {
  close();
  if (network_->is_inherited()) return;  // Its locks may have been held when the parent forked.
  desc_.drain();
  delete this;
}

// For the public headers, which only declare the kinds.
template void CloseHandle::operator()(DatagramHandle*) const;
template void CloseHandle::operator()(ListenerHandle*) const;
template void CloseHandle::operator()(ProcessHandle*) const;
template void CloseHandle::operator()(StreamHandle*) const;
template void CloseHandle::operator()(WatchHandle*) const;

std::unexpected<Error> wrong_kind() { return fail(Errc::not_supported, "not supported by this kind of stream"); }

Result<> StreamHandle::set_option(SocketOption option, int) { return unsupported(capability_for(option)); }
Result<Address> Handle::local_address() { return unsupported(Capability::addresses); }

Result<std::intptr_t> Handle::native_handle() {
  return supports(Capability::foreign_descriptors) ? wrong_kind() : unsupported(Capability::foreign_descriptors);
}

Result<> StreamHandle::wait_readable() {
  return desc().retry(Lane::read, [this] { return watch_input(); });
}

Result<std::size_t> DatagramHandle::receive_batch(std::span<IncomingDatagram> batch) {
  POLDER_TRY_ASSIGN(static_cast<Datagram&>(batch.front()), receive_from(batch.front().buffer));
  return 1;
}

Result<std::size_t> DatagramHandle::send_batch(std::span<const OutgoingDatagram> batch) {
  const auto& [bytes, receiver] = batch.front();
  POLDER_TRY(send_to(bytes, receiver ? &*receiver : nullptr));
  return 1;
}

Result<HangUp> StreamHandle::wait_for_hang_up(HangUp extent) {
  return desc().retry(Lane::watch, [&] { return desc().hang_up(extent); });
}

}  // namespace polder::detail
