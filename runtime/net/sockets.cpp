// The public TCP and Unix-domain sockets, over a backend's handles.
#include <algorithm>
#include <climits>
#include <polder/capabilities.hpp>
#include <polder/fiber.hpp>
#include <polder/tcp.hpp>
#include <polder/unix.hpp>

#include "runtime/io/turn.hpp"
#include "runtime/net/names.hpp"

namespace polder {

using namespace detail;

namespace {

Result<> set_option(StreamHandle* handle, std::string_view operation, SocketOption option, int value) {
  return with_turn(handle, Lane::control, operation,
                   [&](StreamHandle& open) { return open.set_option(option, value); });
}

int as_buffer_size(std::size_t bytes) { return static_cast<int>(std::clamp<std::size_t>(bytes, 1, INT_MAX)); }

template <class Kind>
Result<std::unique_ptr<Stream>> boxed(Result<Kind> accepted) {
  if (!accepted) return fail(std::move(accepted).error());
  return allocating([&]() -> Result<std::unique_ptr<Stream>> { return std::make_unique<Kind>(*std::move(accepted)); });
}

}  // namespace

Result<> Listener::wait_until_closed() {
  return fail(Errc::not_supported, "this kind of listener has no wait_until_closed");
}

Result<Owned<StreamHandle>> HostListener::accept_handle() {
  return with_turn(handle_.get(), Lane::read, "accept", [](ListenerHandle& open) -> Result<Owned<StreamHandle>> {
    if (open.early_client) return std::move(open.early_client);
    return open.accept();
  });
}

// Not every host can tell without accepting.
Result<bool> HostListener::wait_for_client(Deadline until) {
  const auto accept_early = [this] {
    return with_turn(handle_.get(), Lane::read, "accept", [](ListenerHandle& open) -> Result<bool> {
      if (open.early_client) return true;
      POLDER_TRY_ASSIGN(open.early_client, open.accept());
      return true;
    });
  };
  if (until == Deadline::never()) return accept_early();
  // Unlike a timeout that has passed, a watcher lets the accept try once.
  Result<bool> has_come = with_watcher([until] { return sleep(until); }, accept_early);
  if (!has_come && has_come.error() == Errc::cancelled && !is_cancelled()) return false;
  return has_come;
}

Result<> HostListener::wait_until_closed() {
  Result<> waited = with_turn(handle_.get(), Lane::watch, "wait for the close of", [](Handle& open) {
    return open.desc().retry(Lane::watch, []() -> Result<> { return fail(Errc::would_block); });
  });
  return waited.error() == Errc::closed ? Result<>() : waited;
}

void HostListener::set_deadline(Deadline deadline) { detail::set_deadline(handle_.get(), Lane::read, deadline); }
Result<std::intptr_t> HostListener::native_handle() const { return native_handle_of(handle_.get()); }
void HostListener::close() { close_handle(handle_.get()); }
bool HostListener::is_closed() const { return !handle_ || !handle_->desc().check(Lane::control); }

Result<Address> TcpStream::local_address() const {
  return with_turn(handle(), Lane::control, "local_address", [](Handle& open) { return open.local_address(); });
}

Result<Address> TcpStream::peer_address() const {
  if (!handle()) return fail_during("peer_address", Errc::closed);
  if (const std::optional<Address>& peer = handle()->peer) return *peer;
  return fail(unsupported(Capability::addresses).error().during("peer_address"));
}

Result<> TcpStream::set_no_delay(bool enabled) {
  return set_option(handle(), "set_no_delay", SocketOption::no_delay, enabled ? 1 : 0);
}

Result<> TcpStream::set_keep_alive(Duration idle) {
  const auto seconds = idle == Duration::forever() ? 0 : std::chrono::ceil<std::chrono::seconds>(idle.value()).count();
  if (idle == Duration() || std::chrono::seconds(seconds) > std::chrono::hours(9)) {  // Linux's limit.
    return fail(Errc::invalid_argument, "set_keep_alive: the time must be from one second to nine hours");
  }
  return set_option(handle(), "set_keep_alive", SocketOption::keep_alive_seconds, static_cast<int>(seconds));
}

Result<> TcpStream::set_receive_buffer_size(std::size_t bytes) {
  return set_option(handle(), "set_receive_buffer_size", SocketOption::receive_buffer_size, as_buffer_size(bytes));
}

Result<> TcpStream::set_send_buffer_size(std::size_t bytes) {
  return set_option(handle(), "set_send_buffer_size", SocketOption::send_buffer_size, as_buffer_size(bytes));
}

Result<TcpListener> listen(std::string_view host_and_port, const ListenOptions& options) {
  return with_network("listen", host_and_port, [&](Network& network) -> Result<TcpListener> {
    if (options.reuse_port && !network.can_share_ports()) {
      return fail(Errc::not_supported, "no support here for reuse_port; these targets have it: linux, macos, freebsd");
    }
    POLDER_TRY_ASSIGN(auto bound, bind_to(network, host_and_port,
                                          [&](const Address& address) { return network.listen(address, options); }));
    return Access::make<TcpListener>(std::move(bound.first), bound.second);
  });
}

Result<TcpStream> TcpListener::accept() {
  POLDER_TRY_ASSIGN(auto handle, accept_handle());
  return Access::make<TcpStream>(std::move(handle));
}

Result<std::unique_ptr<Stream>> TcpListener::accept_stream() { return boxed(accept()); }

Result<UnixListener> listen_unix(std::string_view path) {
  POLDER_TRY_ASSIGN(auto handle, with_network("listen", path, [&](Network& network) {
                      return network.listen_unix(std::string(path));
                    }));
  return Access::make<UnixListener>(std::move(handle));
}

Result<HostStream> dial_unix(std::string_view path) {
  POLDER_TRY_ASSIGN(auto handle,
                    with_network("dial", path, [&](Network& network) { return network.dial_unix(std::string(path)); }));
  return Access::make<HostStream>(std::move(handle));
}

Result<HostStream> UnixListener::accept() {
  POLDER_TRY_ASSIGN(auto handle, accept_handle());
  return Access::make<HostStream>(std::move(handle));
}

Result<std::unique_ptr<Stream>> UnixListener::accept_stream() { return boxed(accept()); }

}  // namespace polder
