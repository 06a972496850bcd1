// What the runtime needs from each thing that a `Network` opens.
//
// The runtime has taken the direction's turn, and checked deadlines and cancellation, before it calls
// a handle. The backend then waits through the handle's `PollDesc`, in one of two ways:
//
//   readiness    `retry`: try the call, park if it would block, try again
//   completion   submit, then `await_completion`, which outlasts the operation even when cancelled
//
// Errors from here carry a code and perhaps a reason. The runtime adds the operation and the address.
// A call from a fiber may also leave by `std::bad_alloc`. `release` may not.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <polder/address.hpp>
#include <polder/descriptor.hpp>
#include <polder/process.hpp>
#include <polder/udp.hpp>

#include "runtime/contract/kernel_buffer.hpp"
#include "runtime/io/poll_desc.hpp"

namespace polder::detail {

class HostFile;
class Network;

enum class SocketOption : std::uint8_t {
  no_delay,             // 0 or 1
  keep_alive_seconds,   // 0 turns probes off
  receive_buffer_size,  // bytes
  send_buffer_size,     // bytes
};

/// What `TcpStream` promises for a new connection. The backend sets it, and `no_delay`, if it can.
inline constexpr int default_keep_alive_seconds = 60;

/// The most pieces that one `Handle::write` gets.
inline constexpr std::size_t max_write_pieces = 32;

/// The most datagrams that one call of a `DatagramHandle` gets.
inline constexpr std::size_t max_datagram_batch = 32;

/// What every open socket, pipe or the like has. Any thread may make the calls that need the control turn.
class Handle {
 public:
  explicit Handle(Network& network);
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  virtual ~Handle();

  // With the control turn held:
  virtual Result<Address> local_address();
  virtual Result<std::intptr_t> native_handle();

  /// Gives the host's resource back. Called once, on any thread, with no other call in progress. The runtime
  /// may have stopped.
  virtual void release() = 0;
  /// In its place, in a forked child: closes the child's descriptor, and leaves alone all that the parent shares.
  virtual void release_in_child() {}

  /// Wakes the calls in progress, waits for them to leave, and then calls `release`.
  void close(bool resets = false);
  void close_and_delete();

  [[nodiscard]] PollDesc& desc() const { return desc_; }
  [[nodiscard]] Network& network() const { return *network_; }
  /// The processor whose poller should watch it. Handles are spread evenly.
  [[nodiscard]] std::size_t processor() const { return processor_; }

  /// The address that errors name. For a TCP connection it is the other end, and the backend sets it,
  /// if it can, before it hands the handle out. For a listener or a UDP socket the runtime sets it to the
  /// local address.
  std::optional<Address> peer;

 private:
  virtual void before_release(bool /*resets*/) {}

  std::shared_ptr<Network> network_;  // A handle may outlast its runtime.
  const std::uint16_t processor_;
  bool released_ = false;  // Guarded by the control turn.
  PollDesc& desc_;
};

template <class Kind>
void CloseHandle::operator()(Kind* handle) const {
  handle->close_and_delete();
}

template <class Kind, class... Arguments>
Owned<Kind> make_handle(Arguments&&... arguments) {
  return Owned<Kind>(new Kind(std::forward<Arguments>(arguments)...));
}

/// The failure of a call that a pipe's end or standard input does not have.
std::unexpected<Error> wrong_kind();

/// A connection, an end of a pipe, or standard input.
class StreamHandle : public Handle {
 public:
  using Handle::Handle;

  // With the read turn held:

  /// `into` is not empty. Zero means the end of the stream.
  virtual Result<std::size_t> read(std::span<std::byte> into) = 0;
  /// Succeeds if `read` would not wait, and else fails with `would_block`. It takes nothing.
  virtual Result<> check_readable() = 0;
  /// The same, and after `would_block` the record gets an event when that changes, though no fiber waits.
  virtual Result<> watch_input() { return check_readable(); }
  /// Whether `watch_input` would fail, as far as is known without asking the host.
  [[nodiscard]] virtual bool is_known_empty() { return false; }
  /// The default calls `watch_input` after each event.
  virtual Result<> wait_readable();

  // With the write turn held:

  /// Writes at least one byte. The first piece is not empty. A backend that learns of a failure after
  /// some bytes went out returns their count, and meets the failure again in the next call.
  virtual Result<std::size_t> write(std::span<const Bytes> /*pieces*/) { return wrong_kind(); }
  [[nodiscard]] virtual bool can_send_files() const { return false; }
  /// Sends part of a regular file. Zero means that the file ends at `offset`.
  virtual Result<std::size_t> send_file(HostFile& /*file*/, std::uint64_t /*offset*/, std::size_t /*length*/) {
    return wrong_kind();
  }

  /// Whether a `KernelBuffer` can take its `native_handle`, in that lane.
  [[nodiscard]] virtual bool can_splice(Lane /*lane*/) const { return false; }

  /// With the watch turn held. The default waits for the poller's `input_ended` and `output_ended`.
  virtual Result<HangUp> wait_for_hang_up(HangUp extent);

  // With the control turn held:

  virtual Result<> close_write() { return wrong_kind(); }
  /// Makes the `release` that follows reset the connection, if `can_reset`.
  virtual void arrange_reset() {}
  [[nodiscard]] virtual bool can_reset() const { return false; }
  /// The default says which targets have the option, so an override passes on those that it lacks.
  virtual Result<> set_option(SocketOption option, int value);

  /// Why the connection broke, if a transfer has met that. Kernels say it once, to whichever call comes
  /// first, and a later read would see a clean end.
  std::atomic<Errc> breakage{};

 private:
  /// Ends what `watch_input` has begun.
  virtual void stop_watching_input() {}

  void before_release(bool resets) final {
    stop_watching_input();
    if (resets) arrange_reset();
  }
};

class ListenerHandle : public Handle {
 public:
  using Handle::Handle;

  /// With the read turn held.
  virtual Result<Owned<StreamHandle>> accept() = 0;

  /// A client that `wait_for_client` has taken from the host. Guarded by the read turn.
  Owned<StreamHandle> early_client;

 private:
  void before_release(bool /*resets*/) final { early_client.reset(); }
};

class DatagramHandle : public Handle {
 public:
  using Handle::Handle;

  /// With the read turn held.
  virtual Result<Datagram> receive_from(std::span<std::byte> into) = 0;
  /// With the write turn held. A connected socket gets no receiver.
  virtual Result<> send_to(Bytes datagram, const Address* receiver) = 0;

  // As those two, for at least the first of a list that is not empty. They give the count, which by default is one.

  virtual Result<std::size_t> receive_batch(std::span<IncomingDatagram> batch);
  virtual Result<std::size_t> send_batch(std::span<const OutgoingDatagram> batch);
};

/// A child. Its `release` kills what is left.
class ProcessHandle : public Handle {
 public:
  using Handle::Handle;

  /// With the read turn held.
  virtual Result<ExitStatus> wait_for_exit() = 0;
  /// With the control turn held. Returns whether the signal could be sent.
  virtual bool stop(bool forcibly) = 0;
};

/// A descriptor that belongs to another library.
class WatchHandle : public Handle {
 public:
  using Handle::Handle;

  /// With the turn of `lane_for(interest)` held.
  virtual Result<> wait_until(Interest interest) = 0;
};

inline Lane lane_for(Interest interest) { return interest == Interest::writable ? Lane::write : Lane::read; }

}  // namespace polder::detail
