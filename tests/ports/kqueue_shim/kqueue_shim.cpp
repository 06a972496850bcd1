// kqueue over epoll, written from the manuals of FreeBSD and macOS, so that the backend's source runs on Linux.
//
// Each filter has an edge-triggered epoll of its own, so that one direction's event never hides a missing
// one in the other. The queue's descriptor is the eventfd behind `EVFILT_USER`. What it does not imitate,
// such as a registration without `EV_CLEAR`, ends the program. It reports no byte counts in `data`.
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <sys/timerfd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <map>
#include <memory>
#include <mutex>
#include <span>

#include "runtime/base/fatal.hpp"
#include "tests/ports/kqueue_shim/sys/event.h"

extern "C" int __real_close(int descriptor);  // NOLINT(bugprone-reserved-identifier)

namespace {

using Event = struct kevent;
using namespace std::chrono;

constexpr std::array<std::int16_t, 3> filters{EVFILT_READ, EVFILT_WRITE, EVFILT_USER};
constexpr std::size_t user = 2;
constexpr long longest_timeout = INT32_MAX;  // macOS's limit, in seconds.

class Queue {
 public:
  Queue() : sources_{epoll_create1(EPOLL_CLOEXEC), epoll_create1(EPOLL_CLOEXEC), eventfd(0, EFD_NONBLOCK)} {}
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;
  ~Queue() { std::ranges::for_each(sources_, __real_close); }

  [[nodiscard]] int descriptor() const { return std::ranges::min(sources_) < 0 ? -1 : sources_[user]; }

  /// Gives an `errno` value, or zero.
  int apply(const Event& change) {
    const auto source = static_cast<std::size_t>(std::ranges::find(filters, change.filter) - filters.begin());
    if (source == filters.size()) return EINVAL;
    const std::lock_guard guard(mutex_);
    auto& registered = registered_[source];
    const bool exists = registered.contains(change.ident);
    const int action = change.flags & ~EV_RECEIPT;
    if (!exists && !(action & EV_ADD)) return ENOENT;

    if (action == (EV_ADD | EV_CLEAR) && (source != user || exists || registered.empty())) {
      if (const int error = source == user ? 0 : subscribe(source, change.ident, exists)) return error;
      registered[change.ident] = change.udata;
    } else if (action == EV_DELETE && source != user) {
      epoll_ctl(sources_[source], EPOLL_CTL_DEL, static_cast<int>(change.ident), nullptr);
      registered.erase(change.ident);
    } else if (action == 0 && source == user && change.fflags == NOTE_TRIGGER) {
      eventfd_write(sources_[user], 1);
    } else {
      polder::detail::die("the kqueue shim does not imitate this change");
    }
    return 0;
  }

  int wait(std::span<Event> events, const timespec* timeout) {
    const auto end = timeout ? steady_clock::now() + seconds(timeout->tv_sec) + nanoseconds(timeout->tv_nsec)
                             : steady_clock::time_point::max();
    for (;;) {
      if (const std::size_t count = collect(events)) return static_cast<int>(count);
      const nanoseconds left = end - steady_clock::now();
      if (left <= 0ns) return 0;
      const timespec limit{left / 1s, (left % 1s).count()};
      std::array<pollfd, 3> requests{{{sources_[0], POLLIN, 0}, {sources_[1], POLLIN, 0}, {sources_[2], POLLIN, 0}}};
      if (ppoll(requests.data(), requests.size(), &limit, nullptr) < 0) return -1;
    }
  }

 private:
  int subscribe(std::size_t source, std::uintptr_t identifier, bool exists) {
    const int number = static_cast<int>(identifier);
    // As on FreeBSD, a timer has only the read filter.
    if (itimerspec left{}; filters[source] == EVFILT_WRITE && timerfd_gettime(number, &left) == 0) return EINVAL;
    epoll_event request{.events = EPOLLET | (filters[source] == EVFILT_READ ? EPOLLIN | EPOLLRDHUP : 0U + EPOLLOUT),
                        .data = {.u64 = identifier}};
    if (epoll_ctl(sources_[source], exists ? EPOLL_CTL_MOD : EPOLL_CTL_ADD, number, &request) == 0) return 0;
    if (errno != EPERM) return errno;
    // kqueue takes a regular file, and is silent at its end. It refuses a device that has no filter.
    struct stat file{};
    return fstat(number, &file) == 0 && S_ISREG(file.st_mode) ? 0 : EINVAL;
  }

  std::size_t collect(std::span<Event> events) {
    const std::lock_guard guard(mutex_);
    std::size_t count = 0;
    const auto report = [&](std::size_t source, std::uintptr_t identifier, bool has_ended) {
      const auto flags = static_cast<std::uint16_t>(EV_CLEAR | (has_ended ? EV_EOF : 0));
      events[count++] = {identifier, filters[source], flags, 0, 0, registered_[source].at(identifier)};
    };
    ++first_source_;  // So that none starves when the list is too short for all.
    for (std::size_t turn = 0; turn < filters.size() && count < events.size(); ++turn) {
      const std::size_t source = (first_source_ + turn) % filters.size();
      if (source == user) {
        eventfd_t triggers = 0;
        if (eventfd_read(sources_[user], &triggers) == 0) report(user, registered_[user].begin()->first, false);
        continue;
      }
      const auto room = static_cast<int>(std::min(batch_.size(), events.size() - count));
      const int ready = std::max(epoll_wait(sources_[source], batch_.data(), room, 0), 0);
      for (const epoll_event& event : std::span(batch_).first(static_cast<std::size_t>(ready))) {
        report(source, event.data.u64, event.events & (EPOLLRDHUP | EPOLLHUP | EPOLLERR));
      }
    }
    return count;
  }

  const std::array<int, 3> sources_;  // In the order of `filters`.
  std::mutex mutex_;                  // Guards all below.
  std::array<std::map<std::uintptr_t, void*>, 3> registered_;
  std::size_t first_source_ = 0;
  std::array<epoll_event, 256> batch_{};
};

std::mutex queues_mutex;

// Never destroyed, since descriptors are closed until the very end of the process.
std::map<int, std::shared_ptr<Queue>>& queues() {
  static auto& all = *new std::map<int, std::shared_ptr<Queue>>;
  return all;
}

std::shared_ptr<Queue> find_queue(int descriptor) {
  const std::lock_guard guard(queues_mutex);
  const auto found = queues().find(descriptor);
  return found == queues().end() ? nullptr : found->second;
}

int fail_with(int error) {
  errno = error;
  return -1;
}

}  // namespace

int kqueue() {
  auto queue = std::make_shared<Queue>();
  const int descriptor = queue->descriptor();
  if (descriptor < 0) {
    queue.reset();
    return fail_with(EMFILE);
  }
  const std::lock_guard guard(queues_mutex);
  queues()[descriptor] = std::move(queue);
  return descriptor;
}

int kevent(int descriptor, const Event* changes, int change_count, Event* events, int capacity,
           const timespec* timeout) {
  const std::shared_ptr<Queue> queue = find_queue(descriptor);
  if (!queue) return fail_with(EBADF);
  if (change_count < 0 || capacity < 0) return fail_with(EINVAL);
  if (timeout && (timeout->tv_sec < 0 || timeout->tv_sec > longest_timeout || timeout->tv_nsec < 0 ||
                  nanoseconds(timeout->tv_nsec) >= 1s)) {
    return fail_with(EINVAL);
  }

  int answers = 0;
  for (Event change : std::span(changes, static_cast<std::size_t>(change_count))) {
    const int error = queue->apply(change);
    if (error == 0 && !(change.flags & EV_RECEIPT)) continue;
    if (answers == capacity) return error == 0 ? answers : fail_with(error);
    change.flags = EV_ERROR;
    change.data = error;
    events[answers++] = change;
  }
  if (answers != 0 || capacity == 0) return answers;
  return queue->wait({events, static_cast<std::size_t>(capacity)}, timeout);
}

// The linker sends the program's calls of `close` here, so that a queue's epolls go with it.
extern "C" int __wrap_close(int descriptor) {  // NOLINT(bugprone-reserved-identifier)
  {
    const std::lock_guard guard(queues_mutex);
    if (queues().erase(descriptor) != 0) return 0;
  }
  return __real_close(descriptor);
}
