#pragma once

#include <cstdint>
#include <polder/detail/access.hpp>
#include <polder/detail/owned_handle.hpp>
#include <polder/error.hpp>
#include <polder/time.hpp>

namespace polder {

enum class Interest : std::uint8_t { readable = 1, writable = 2, either = 3 };

/// Lets fibers wait on a descriptor that another library owns, which turns its non-blocking calls
/// into blocking-style code. It never reads, writes or closes the descriptor, and changes none of its
/// flags. It keeps the connection open, so destroy it when the library closes or replaces that.
class DescriptorWatch {
 public:
  /// Parks until `poll(2)` would report the descriptor ready, ended or failed.
  /// Waits for `readable` or `either` take turns with each other. Fails with `cancelled`, `timed_out` or `closed`.
  [[nodiscard]] Result<> wait(Interest interest);

  void set_deadline(Deadline deadline);
  void close();

 private:
  friend struct detail::Access;

  explicit DescriptorWatch(detail::Owned<detail::WatchHandle> handle) : handle_(std::move(handle)) {}

  detail::Owned<detail::WatchHandle> handle_;
};

/// Takes a file descriptor, or on Windows a `SOCKET`. Needs `Capability::foreign_descriptors`.
[[nodiscard]] Result<DescriptorWatch> watch_descriptor(std::intptr_t descriptor);

}  // namespace polder
