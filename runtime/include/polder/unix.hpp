// Unix-domain stream sockets. They need `Capability::unix_sockets`.
#pragma once

#include <polder/detail/access.hpp>
#include <polder/host_stream.hpp>
#include <string_view>

namespace polder {

/// As `TcpListener`. Closing it removes the socket's file.
class UnixListener {
 public:
  [[nodiscard]] Result<HostStream> accept();
  void set_deadline(Deadline deadline);
  void close();
  [[nodiscard]] bool is_closed() const;

 private:
  friend struct detail::Access;

  explicit UnixListener(detail::OwnedHandle handle) : handle_(std::move(handle)) {}

  detail::OwnedHandle handle_;
};

/// Fails with `address_in_use` if the path exists. A path has at most 103 bytes (107 on Linux).
[[nodiscard]] Result<UnixListener> listen_unix(std::string_view path);

[[nodiscard]] Result<HostStream> dial_unix(std::string_view path);

}  // namespace polder
