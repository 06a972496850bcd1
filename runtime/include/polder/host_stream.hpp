#pragma once

#include <cstdint>
#include <polder/detail/access.hpp>
#include <polder/detail/owned_handle.hpp>
#include <polder/stream.hpp>

namespace polder {

/// A stream that the host provides: a socket, a pipe or standard input. Destroying it closes it.
/// One that was moved from is closed.
class HostStream : public Stream {
 public:
  HostStream() = default;

  [[nodiscard]] Result<std::size_t> read(std::span<std::byte> into) final;
  [[nodiscard]] Result<> write_vectored(std::span<const Bytes> pieces) final;
  [[nodiscard]] Result<> write_file(File& file, std::uint64_t offset, std::uint64_t length) final;
  [[nodiscard]] Result<> close_write() final;
  void close() final;
  void abort() final;
  [[nodiscard]] bool can_abort() const final;
  [[nodiscard]] Result<bool> wait_readable(Deadline until = Deadline::never()) final;
  [[nodiscard]] Trigger when_readable() final;
  [[nodiscard]] Result<HangUp> wait_for_hang_up(HangUp extent) final;
  void set_read_deadline(Deadline deadline) final;
  void set_write_deadline(Deadline deadline) final;

  /// Lends the descriptor or `SOCKET`, for options that Polder lacks. Do not close it, or use it after a close. Needs
  /// `Capability::foreign_descriptors`.
  [[nodiscard]] Result<std::intptr_t> native_handle() const;

 private:
  friend class TcpStream;
  friend struct detail::Access;

  explicit HostStream(detail::Owned<detail::StreamHandle> handle) : handle_(std::move(handle)) {}

  [[nodiscard]] detail::StreamHandle* handle() const { return handle_.get(); }
  [[nodiscard]] detail::StreamHandle* host_handle() const final { return handle(); }

  detail::Owned<detail::StreamHandle> handle_;
};

struct Pipe {
  HostStream reader;
  HostStream writer;  ///< Close it to end the stream.
};

/// A new pipe. Needs `Capability::pipes`.
[[nodiscard]] Result<Pipe> open_pipe();

/// Standard input as a stream whose reads park only the fiber. Closing it leaves the process's own
/// input open. Needs `Capability::standard_input`.
[[nodiscard]] Result<HostStream> open_standard_input();

}  // namespace polder
