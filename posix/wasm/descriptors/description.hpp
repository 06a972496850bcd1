// What a descriptor stands for. POSIX calls it an open file description.
//
// The hosts have no non-blocking calls in common, so this layer does what a kernel does: it keeps buffers, which fibers
// of its own fill and empty. A description's calls then only look at its state, and never wait for that to change.
// They give a count or zero, or else an `errno` value with a minus sign.
#pragma once

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

#include <memory>
#include <optional>
#include <polder/address.hpp>

#include "posix/wasm/descriptors/pieces.hpp"
#include "posix/wasm/threads/wait_queue.hpp"

namespace polder::detail::posix {

class Socket;

/// One call's bytes, with what `recvmsg` and `sendmsg` have besides.
struct Message {
  Pieces pieces;
  int flags = 0;
  std::optional<Address> address{};
  bool was_truncated = false;
};

class Description;

/// Hears of a description's changes. `poll`, `select` and `epoll` all stand on this.
class Watcher : public Link<Description> {
 public:
  /// Gets the events of `poll` that may have come, or `POLLNVAL` once it has been unlisted by a close. It must not
  /// park.
  virtual void on_change(int events) = 0;

 protected:
  ~Watcher() = default;
};

class Description : public std::enable_shared_from_this<Description> {
 public:
  explicit Description(mode_t given_type, int given_flags = O_RDWR) : file_type(given_type), flags(given_flags) {}
  Description(const Description&) = delete;
  Description& operator=(const Description&) = delete;
  virtual ~Description() = default;

  virtual long read(Message& /*into*/) { return -EINVAL; }
  virtual long write(Message& /*from*/) { return -EINVAL; }
  /// What `poll` says now. It may give more than is `wanted`.
  virtual int events(int /*wanted*/) { return POLLIN | POLLOUT; }
  /// For `FIONREAD`.
  [[nodiscard]] virtual std::size_t unread() const { return 0; }
  [[nodiscard]] virtual Socket* as_socket() { return nullptr; }
  /// The host's descriptor, or -1.
  [[nodiscard]] virtual int on_host() const { return -1; }

  /// Once its last descriptor has gone. It fails the calls that wait, and may park.
  int close();
  [[nodiscard]] bool is_closed() const { return is_closed_; }

  /// Wakes whoever waits for these events.
  void notify(int events);
  void watch(Watcher& watcher) { watchers_.push_back(watcher); }
  void unwatch(Watcher& watcher);

  /// Where the calls wait that block. An event wakes one, which passes it on.
  WaitQueue& queue_for(int event) { return event == POLLIN ? readers_ : writers_; }

  const mode_t file_type;
  int flags;  // Of `F_GETFL`.
  unsigned descriptors = 0;
  Duration receive_limit = Duration::forever();
  Duration send_limit = Duration::forever();

 private:
  virtual int release() { return 0; }

  bool is_closed_ = false;
  List<Watcher, Description> watchers_;
  WaitQueue readers_;
  WaitQueue writers_;
};

using Shared = std::shared_ptr<Description>;

/// The events that `poll` reports, out of those that a description has.
inline int reported(int events, int wanted) {
  if (events & POLLIN) events |= POLLRDNORM;
  if (events & POLLOUT) events |= POLLWRNORM;
  return events & (wanted | POLLERR | POLLHUP | POLLNVAL);
}

}  // namespace polder::detail::posix
