#include "posix/linux/watch.hpp"

#include <fcntl.h>

#include <polder/allocating.hpp>
#include <polder/fiber.hpp>

#include "backends/posix/posix_network.hpp"
#include "posix/linux/next.hpp"
#include "posix/linux/registry.hpp"
#include "runtime/scheduler/scheduler.hpp"

namespace polder::detail::posix {

namespace {

constinit Registry<Watched> all_watched;

// The child of a `vfork` shares this memory, but closes descriptors of its own.
constinit std::atomic<pid_t> watching_process{0};

[[gnu::constructor]] void forget_watches_in_children() {
  watching_process = getpid();
  pthread_atfork(nullptr, nullptr, [] {
    all_watched.forget_all();
    watching_process = getpid();
  });
}

}  // namespace

/// Only fibers that are pinned to its thread use it, so it needs no lock.
class ThreadPoller {
 public:
  ThreadPoller(const Worker& worker, Owned<WatchHandle> epoll) : worker_(worker), epoll_(std::move(epoll)) {}

  [[nodiscard]] bool serves(const Fiber& fiber) const { return &worker_ == fiber.worker; }

  /// Asks for an event if the descriptor is ready now, and for each later change. The kernel drops a registration with
  /// its file, and so is the one to know whether there is one.
  int arm(int descriptor) {
    epoll_event event{.events = EPOLLET, .data = {.fd = descriptor}};
    all_watched.for_each(static_cast<std::uintptr_t>(descriptor), [&](const Watched& each) {
      if (each.poller == this) event.events |= each.events;
    });
    if (epoll_ctl(number(), EPOLL_CTL_ADD, descriptor, &event) == 0) return 0;
    if (errno == EEXIST && epoll_ctl(number(), EPOLL_CTL_MOD, descriptor, &event) == 0) return 0;
    if (errno == EPERM) return 0;  // A regular file, whose readiness never changes.
    return errno == ENOSPC ? ENOMEM : errno;
  }

  /// Any thread may call it. A worker that polls this epoll holds its files for a moment, and a `close` in that moment
  /// would take effect only when that worker next wakes. So nothing stays registered for longer than it is waited for.
  void disarm(int descriptor) const {
    const int callers_errno = errno;
    epoll_ctl(number(), EPOLL_CTL_DEL, descriptor, nullptr);
    errno = callers_errno;
  }

  Status wait(Alarm& alarm, WaitKind kind, Deadline until) {
    Status status;
    while (status && !alarm.take()) status = has_leader_ ? follow(alarm, kind, until) : lead(alarm, until);
    if (!has_leader_ && !followers_.empty()) followers_.front()->alarm.nudge();
    return status;
  }

 private:
  struct Follower : Link<> {
    Alarm& alarm;
  };

  [[nodiscard]] int number() const { return static_cast<const PosixHandle<WatchHandle>&>(*epoll_).number(); }

  // The latest to come is the next to lead, since its own event is likely to be the last.
  Status follow(Alarm& alarm, WaitKind kind, Deadline until) {
    Follower self{{}, alarm};
    followers_.push_front(self);
    const Status status = alarm.wait({.kind = kind, .deadline = until});
    followers_.remove(self);
    return status;
  }

  Status lead(Alarm& alarm, Deadline until) {
    has_leader_ = true;
    epoll_->desc().set_deadline(Lane::read, until);
    Status status = alarm.wait_beside(epoll_->desc());
    if (status) ring_for_events();
    // A run of the others' events would otherwise win every race against this fiber's own timer.
    if (status && until.has_passed()) status = Errc::timed_out;
    if (status && is_cancelled()) status = Errc::cancelled;
    has_leader_ = false;
    return status;
  }

  void ring_for_events() {
    WakeList woken;
    const int capacity = static_cast<int>(events_.size());
    for (int count = capacity; count == capacity;) {
      count = next::epoll_wait(number(), events_.data(), capacity, 0);
      for (const epoll_event& event : std::span(events_).first(static_cast<std::size_t>(std::max(count, 0)))) {
        all_watched.for_each(static_cast<std::uintptr_t>(event.data.fd), [&](Watched& each) {
          if (each.poller == this && (event.events & (each.events | EPOLLERR | EPOLLHUP))) each.alarm->ring(woken);
        });
      }
    }
  }

  const Worker& worker_;
  Owned<WatchHandle> epoll_;
  bool has_leader_ = false;
  List<Follower> followers_;
  std::array<epoll_event, 256> events_{};
};

namespace {

void stop_watching(Watched& watched) {
  all_watched.remove(watched);
  bool is_wanted = false;
  all_watched.for_each(watched.key, [&](const Watched& other) { is_wanted |= other.poller == watched.poller; });
  if (!is_wanted) watched.poller->disarm(static_cast<int>(watched.key));
}

void announce_close(int descriptor) {
  const auto key = static_cast<std::uintptr_t>(descriptor);
  if (!all_watched.may_have(key) || getpid() != watching_process) return;
  WakeList woken;
  all_watched.for_each(key, [&](Watched& each) {
    if (each.in_kernel) {
      if (each.in_kernel->claim(WakeCause::event)) woken.add(*each.in_kernel);
      return;
    }
    each.poller->disarm(descriptor);
    each.was_closed = true;
    each.alarm->ring(woken);
  });
}

void announce_replacement(int from, int to) {
  if (from == to || !all_watched.may_have(static_cast<std::uintptr_t>(to))) return;
  if (fcntl(from, F_GETFD) >= 0) announce_close(to);
}

}  // namespace

Result<std::shared_ptr<ThreadPoller>> open_thread_poller(const Fiber& fiber) {
  static thread_local std::weak_ptr<ThreadPoller> latest;
  if (auto poller = latest.lock(); poller && poller->serves(fiber)) return poller;
  return allocating([&]() -> Result<std::shared_ptr<ThreadPoller>> {
    POLDER_TRY_ASSIGN(const Descriptor epoll, Descriptor::open([] { return epoll_create1(EPOLL_CLOEXEC); }));
    POLDER_TRY_ASSIGN(Owned<WatchHandle> handle, fiber.scheduler().network().watch_descriptor(epoll.get()));
    auto poller = std::make_shared<ThreadPoller>(*fiber.worker, std::move(handle));
    latest = poller;
    return poller;
  });
}

CloseWatch::CloseWatch(int descriptor, Fiber& fiber) {
  watched_.key = static_cast<std::uintptr_t>(descriptor);
  watched_.in_kernel = &fiber;
  all_watched.add(watched_);
}

CloseWatch::~CloseWatch() { all_watched.remove(watched_); }

Watch::~Watch() {
  if (first_.alarm) stop_watching(first_);
  for (Watched& each : others_) stop_watching(each);
}

int Watch::add(int descriptor, unsigned events) {
  const std::shared_ptr<ThreadPoller>& poller = call_.host->poller;
  if (!poller) return ENOTSUP;  // In a simulation.
  const Result<Watched*> place =
      allocating([&]() -> Result<Watched*> { return first_.alarm ? &others_.emplace_front() : &first_; });
  if (!place) return errno_for(place.error());
  Watched& watched = **place;
  watched.key = static_cast<std::uintptr_t>(descriptor);
  watched.events = events;
  watched.alarm = &alarm_;
  watched.poller = poller.get();
  all_watched.add(watched);
  return poller->arm(descriptor);
}

int Watch::wait(Deadline until) {
  const WaitKind kind = first_.events == POLLOUT ? WaitKind::write : WaitKind::read;
  const Status status = first_.alarm ? call_.host->poller->wait(alarm_, kind, until)
                                     : alarm_.wait({.kind = WaitKind::sleep, .deadline = until});
  return status ? 0 : errno_for(Error(status.error()));
}

int give_way(Call& call) {
  if (call.fiber.budget <= 0 && call.host->may_be_in_handler()) return 0;
  const Status status = call.fiber.checkpoint();
  return status ? 0 : errno_for(Error(status.error()));
}

// Closing a descriptor fails the reads and writes that wait for it, as it does for Polder's own streams.

POLDER_REPLACE(int, close, int descriptor) {
  announce_close(descriptor);
  return next::close(descriptor);
}

POLDER_REPLACE(int, dup2, int from, int to) {
  announce_replacement(from, to);
  return next::dup2(from, to);
}

POLDER_REPLACE(int, dup3, int from, int to, int flags) {
  announce_replacement(from, to);
  return next::dup3(from, to, flags);
}

}  // namespace polder::detail::posix
