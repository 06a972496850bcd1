#pragma once

#include <cstddef>
#include <cstdint>
#include <polder/address.hpp>
#include <polder/error.hpp>
#include <polder/io.hpp>
#include <polder/time.hpp>
#include <polder/trigger.hpp>
#include <span>
#include <string_view>

namespace polder {

class File;
struct Security;

namespace detail {
class StreamHandle;
}

/// How much of a connection the peer has given up.
enum class HangUp : std::uint8_t {
  /// It will send nothing more. It may have left, or only half-closed: TCP tells them apart after a write.
  input,
  /// It takes nothing more either: the connection was reset, has failed, or is over both ways.
  both,
};

/// A two-way stream of bytes with the rules of Go's `net.Conn`.
///
/// Any number of fibers may use one stream. Reads take turns, and so do writes; a read and a write
/// run side by side. A call may resume on another thread. Nothing touches a call's buffer after it
/// returns.
///
/// Calls fail with `timed_out` (the deadline passes), `cancelled` (the fiber is cancelled) or `closed`
/// (this end is closed, even during the call). The first two lose no bytes and leave the stream usable.
class Stream {
 public:
  virtual ~Stream() = default;

  /// Reads up to `into.size()` bytes, parking until some arrive, and returns the count. Zero means
  /// the end of the stream, or that `into` is empty.
  [[nodiscard]] virtual Result<std::size_t> read(std::span<std::byte> into) = 0;

  /// Fills `into`, or fails with `unexpected_end`. `Error::transferred` says how much it holds.
  [[nodiscard]] Result<> read_exactly(std::span<std::byte> into) { return polder::read_exactly(*this, into); }

  /// Writes all the pieces in order, with no other fiber's write in between, parking while the peer
  /// has no room. `Error::transferred` says how much of a failed write went out.
  [[nodiscard]] virtual Result<> write_vectored(std::span<const Bytes> pieces) = 0;

  [[nodiscard]] Result<> write_all(Bytes bytes) { return write_vectored(std::span(&bytes, 1)); }
  [[nodiscard]] Result<> write_all(std::string_view text) { return write_all(as_bytes(text)); }

  /// Writes `length` bytes of `file` from `offset`, with no copy through user space where the stream
  /// and the host allow. Fails with `unexpected_end` if the file is shorter.
  [[nodiscard]] virtual Result<> write_file(File& file, std::uint64_t offset, std::uint64_t length);

  /// Ends the stream for the peer, after all that was written. Reading goes on.
  [[nodiscard]] virtual Result<> close_write() = 0;

  /// Closes both directions and wakes every waiting call. Any thread may call it, any number of
  /// times. As with any TCP socket, closing with input unread can reset the connection.
  virtual void close() = 0;

  /// As `close`, but the peer's read fails where it would have seen the end, so that a stream which was
  /// cut short never looks whole. What was written and has not arrived yet may be lost.
  virtual void abort() { close(); }
  /// If not, `abort` only closes. Unix-domain sockets, pipes and WASI's sockets have no way to send a reset.
  [[nodiscard]] virtual bool can_abort() const { return false; }

  /// Parks until a read would not, and takes nothing. Gives false if `until` comes first. With `0s` it only
  /// looks, and sees all that the host has received. It takes a read's turn, and fails as a read does,
  /// but leaves the stream's own failure or end for the read. The default fails with `not_supported`.
  [[nodiscard]] virtual Result<bool> wait_readable(Deadline until = Deadline::never());

  /// Fires no later than `wait_readable` would return. It never waits. A stream that wraps another passes this on while
  /// it holds no input itself. The default is empty.
  [[nodiscard]] virtual Trigger when_readable() { return {}; }

  /// Parks until the peer has hung up at least that far, and says how far. It takes nothing, runs beside
  /// reads and writes, and ignores their deadlines. Such calls take turns. Behind unread input, a hang-up may
  /// show only once that is read. The default fails with `not_supported`.
  [[nodiscard]] virtual Result<HangUp> wait_for_hang_up(HangUp extent);

  /// The other end's address. A stream that wraps another passes this on. The default fails with `not_supported`.
  [[nodiscard]] virtual Result<Address> peer_address() const { return fail(Errc::not_supported); }

  /// Null unless a handshake has secured it. See `<polder/security.hpp>`.
  [[nodiscard]] virtual const Security* security() const { return nullptr; }

  /// Deadlines are absolute, and also reach calls that are already waiting. One that has passed fails
  /// every call until it is moved. Moving one is cheap.
  virtual void set_read_deadline(Deadline deadline) = 0;
  virtual void set_write_deadline(Deadline deadline) = 0;
  void set_deadline(Deadline deadline) {
    set_read_deadline(deadline);
    set_write_deadline(deadline);
  }

 protected:
  Stream() = default;
  Stream(const Stream&) = default;
  Stream& operator=(const Stream&) = default;

 private:
  friend Result<std::uint64_t> detail::copy_between_streams(Stream& from, Stream& to);

  [[nodiscard]] virtual detail::StreamHandle* host_handle() const { return nullptr; }
};

}  // namespace polder
