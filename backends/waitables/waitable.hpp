// What the two backends on WASI 0.3 share. Its calls either finish at once, or go on in the host and end with an event
// in a _waitable set_. A wait costs the host time only for what is ready.
//
// Cancelling a call is synchronous, and gives the outcome that the call has reached. So its buffer is free afterwards.
#pragma once

#include <host.h>  // wit-bindgen makes it from the target's world.wit.

#include <cstdint>
#include <optional>
#include <utility>

#include "runtime/io/poll_desc.hpp"

namespace polder::wasi {

using detail::Lane;
using detail::PollDesc;
using detail::Status;
using detail::WakeList;

/// The host's number for a stream's end, a future's end or a call in progress.
using Id = std::uint32_t;
/// How far a call on one of those has got.
using Code = host_waitable_status_t;

constexpr bool is_blocked(Code code) { return code == UINT32_MAX; }
constexpr bool is_dropped(Code code) { return (code & 15U) == HOST_WAITABLE_DROPPED; }
constexpr bool is_completed(Code code) { return (code & 15U) == HOST_WAITABLE_COMPLETED; }
constexpr std::size_t count_of(Code code) { return code >> 4U; }

/// The instance's one set. It outlasts every run, as calls in progress may.
host_waitable_set_t shared_set();

/// Receives the events of one `Id` at a time.
class Waitable : public detail::Link<> {
 public:
  Waitable() = default;
  Waitable(const Waitable&) = delete;
  Waitable& operator=(const Waitable&) = delete;
  virtual ~Waitable() { unwatch(); }

  /// Passes on an event of the shared set, and then those that are ready behind it.
  static void deliver_from(host_event_t event, WakeList& woken);

 protected:
  void watch(Id id);
  /// The host demands this before a cancel or a drop.
  void unwatch();

 private:
  /// It must not park.
  virtual void on_event(Code code, WakeList& woken) = 0;

  Id id_ = 0;
};

/// Parks until a call on a stream or a future has ended, if it `started` as blocked. If the wait fails, that is given
/// only when the cancel says that nothing has happened.
Result<Code> await(PollDesc& desc, Lane lane, Id id, Code started, Code (*cancel)(Id));

/// The same for an async function. On success it has written its result.
Result<> await_call(PollDesc& desc, Lane lane, host_subtask_status_t started);

/// Blocks the whole instance until the next event of `id`, and gives its code.
Code block_on(Id id);

/// Gives the shared set an event within `timeout`, since its waits have no limit of their own. Gives false if that time
/// is up already.
bool set_alarm(Duration timeout);

/// Owns one of the host's things, which is a number or a struct that holds one.
template <class Raw, void (*Drop)(Raw)>
class Owned {
 public:
  Owned() = default;
  explicit Owned(Raw raw) : raw_(raw) {}
  Owned(Owned&& other) noexcept : raw_(std::exchange(other.raw_, std::nullopt)) {}
  Owned& operator=(Owned&& other) noexcept {
    std::swap(raw_, other.raw_);
    return *this;
  }
  ~Owned() { reset(); }

  explicit operator bool() const { return raw_.has_value(); }
  [[nodiscard]] Raw get() const { return *raw_; }
  Raw release() { return *std::exchange(raw_, std::nullopt); }
  void reset() {
    if (raw_) Drop(release());
  }

 private:
  std::optional<Raw> raw_;
};

/// A value that the host fills in, and that may hold memory of the instance's.
template <class Value, void (*Free)(Value*)>
struct Returned : Value {
  Returned() : Value{} {}
  Returned(const Returned&) = delete;
  Returned& operator=(const Returned&) = delete;
  ~Returned() { Free(this); }
};

inline std::string_view to_view(const host_string_t& text) {
  return {reinterpret_cast<const char*>(text.ptr), text.len};
}

/// For an argument, which the host only reads.
inline host_string_t to_host(std::string_view text) {
  return {reinterpret_cast<std::uint8_t*>(const_cast<char*>(text.data())), text.size()};
}

}  // namespace polder::wasi
