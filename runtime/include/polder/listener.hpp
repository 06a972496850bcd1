#pragma once

#include <cstdint>
#include <memory>
#include <polder/detail/owned_handle.hpp>
#include <polder/stream.hpp>

namespace polder {

/// A source of connections of any kind, for `serve_streams` and `http::serve`.
class Listener {
 public:
  virtual ~Listener() = default;

  /// Parks until a client connects. Failing with `closed` shuts a server down gracefully.
  [[nodiscard]] virtual Result<std::unique_ptr<Stream>> accept_stream() = 0;

  /// Parks until it is closed. It is how a server that is full, and so not accepting, learns of that.
  /// The default fails with `not_supported`, and the server then learns once it has room again.
  [[nodiscard]] virtual Result<> wait_until_closed();

 protected:
  Listener() = default;
  Listener(const Listener&) = default;
  Listener& operator=(const Listener&) = default;
};

/// A listening socket. Any number of fibers may accept from it. Destroying it closes it.
class HostListener : public Listener {
 public:
  [[nodiscard]] Result<> wait_until_closed() final;

  /// Parks until an accept would not. Gives false if `until` comes first, and otherwise fails as an accept does.
  [[nodiscard]] Result<bool> wait_for_client(Deadline until = Deadline::never());

  void set_deadline(Deadline deadline);

  /// Wakes every `accept`. The address is free when it returns. Any thread may call it.
  void close();
  [[nodiscard]] bool is_closed() const;

  /// As on `HostStream`.
  [[nodiscard]] Result<std::intptr_t> native_handle() const;

 private:
  friend class TcpListener;
  friend class UnixListener;

  explicit HostListener(detail::Owned<detail::ListenerHandle> handle) : handle_(std::move(handle)) {}

  [[nodiscard]] Result<detail::Owned<detail::StreamHandle>> accept_handle();

  detail::Owned<detail::ListenerHandle> handle_;
};

}  // namespace polder
