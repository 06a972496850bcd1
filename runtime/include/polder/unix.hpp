// Unix-domain stream sockets. They need `Capability::unix_sockets`.
#pragma once

#include <polder/detail/access.hpp>
#include <polder/host_stream.hpp>
#include <polder/listener.hpp>
#include <string_view>

namespace polder {

/// Closing it removes the socket's file.
class UnixListener final : public HostListener {
 public:
  [[nodiscard]] Result<HostStream> accept();
  [[nodiscard]] Result<std::unique_ptr<Stream>> accept_stream() override;

 private:
  friend struct detail::Access;

  explicit UnixListener(detail::Owned<detail::ListenerHandle> handle) : HostListener(std::move(handle)) {}
};

/// Takes the place of a socket's file that a dead server left. Fails with `address_in_use` if anything else is there.
///
/// A path has at most 103 bytes (107 on Linux), and may follow `unix:` or `unix://`. On Linux, `@name` is an abstract
/// name, which has no file.
[[nodiscard]] Result<UnixListener> listen_unix(std::string_view path);

[[nodiscard]] Result<HostStream> dial_unix(std::string_view path);

}  // namespace polder
