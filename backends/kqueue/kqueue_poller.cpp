// The readiness poller of macOS and FreeBSD. It differs from epoll in three ways:
//
//   - Each direction is a filter of its own, so a descriptor has two registrations.
//   - It accepts regular files, and then never reports their end. Those must be refused here.
//   - FreeBSD has no event for urgent data, so a short read never shows that a socket is empty.
#include <fcntl.h>
#include <sys/event.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <string>
#include <tuple>

#include "backends/posix/posix_network.hpp"
#include "runtime/base/fatal.hpp"

namespace polder::detail {

namespace {

using Event = struct kevent;

constexpr int wake_identifier = 0;

Event make_change(int identifier, int filter, int flags, unsigned filter_flags = 0, std::uint64_t token = 0) {
  Event change{};
  change.ident = static_cast<std::uintptr_t>(identifier);
  change.filter = static_cast<std::int16_t>(filter);
  change.flags = static_cast<std::uint16_t>(flags);
  change.fflags = filter_flags;
  change.udata = std::bit_cast<void*>(token);
  return change;
}

bool has_usable_events(const struct stat& file) {
#ifdef __APPLE__
  // A named FIFO, which unlike a pipe lies on a device, gets no event when its last writer leaves.
  if (S_ISFIFO(file.st_mode) && file.st_dev != 0) return false;
#endif
  return !S_ISREG(file.st_mode) && !S_ISDIR(file.st_mode);
}

class KqueuePoller final : public DescriptorPoller {
 public:
  Result<> open() {
    POLDER_TRY_ASSIGN(queue_, Descriptor::open(kqueue));
    // A forked child never has the queue, but `exec` without a fork would keep it.
    POLDER_TRY(system_call([&] { return fcntl(queue_.get(), F_SETFD, FD_CLOEXEC); }));
    return apply(make_change(wake_identifier, EVFILT_USER, EV_ADD | EV_CLEAR));
  }

  void poll(Duration timeout, WakeList& woken) override {
    using namespace std::chrono;
    // FreeBSD cuts a timeout to a day, and macOS refuses one of decades.
    const nanoseconds length = std::min<nanoseconds>(timeout.value(), hours(24));
    const timespec limit{.tv_sec = length / 1s, .tv_nsec = (length % 1s).count()};
    const int count = kevent(queue_.get(), nullptr, 0, events_.data(), static_cast<int>(events_.size()),
                             timeout == Duration::forever() ? nullptr : &limit);
    if (count < 0 && errno != EINTR) die(std::string("kevent failed: ") + std::strerror(errno));
    for (const Event& event : std::span(events_).first(static_cast<std::size_t>(std::max(count, 0)))) {
      if (event.filter == EVFILT_USER) continue;
      // When a pipe's reader leaves, some systems tell only the read filter of the writing end.
      const bool has_ended = event.flags & EV_EOF;
      PollDesc::notify_token(std::bit_cast<std::uint64_t>(event.udata),
                             {.read = event.filter == EVFILT_READ,
                              .write = event.filter == EVFILT_WRITE || has_ended,
                              .input_ended = has_ended && event.filter == EVFILT_READ,
                              .output_ended = has_ended && event.filter == EVFILT_WRITE},
                             woken);
    }
  }

  void wake() override {
    const Result<> triggered = apply(make_change(wake_identifier, EVFILT_USER, 0, NOTE_TRIGGER));
    if (!triggered) die("cannot wake the poller: " + triggered.error().message());
  }

  Result<> watch(int descriptor, PollDesc& desc) override {
    struct stat file{};
    POLDER_TRY(system_call([&] { return fstat(descriptor, &file); }));
    if (!has_usable_events(file)) return fail(Errc::not_supported);

    POLDER_TRY_ASSIGN(const Receipts receipts, change_both_filters(descriptor, EV_ADD | EV_CLEAR, desc.token()));
    for (const Event& receipt : receipts) {
      // `EPIPE` comes from a pipe whose other end has gone, where no call waits any more.
      if (receipt.data == 0 || receipt.data == EPIPE) continue;
      const bool lacks_filter = receipt.data == EINVAL || receipt.data == ENODEV || receipt.data == EOPNOTSUPP;
      // Another kqueue, a timer or a device that only gives input.
      if (lacks_filter && receipt.filter == EVFILT_WRITE) continue;
      unwatch(descriptor);
      // A device without filters, such as /dev/tty on macOS.
      if (lacks_filter) return fail(Errc::not_supported);
      return fail(Error(static_cast<std::errc>(receipt.data)));
    }
    return {};
  }

  // The manuals say both that `close` does this, and that only the last close of a duplicated file does.
  void unwatch(int descriptor) override { std::ignore = change_both_filters(descriptor, EV_DELETE, 0); }

  [[nodiscard]] bool reports_boundaries() const override { return false; }

 private:
  using Receipts = std::array<Event, 2>;

  // With no room for events, the call neither waits nor takes any from the poller.
  Result<> apply(const Event& change) {
    POLDER_TRY(system_call([&] { return kevent(queue_.get(), &change, 1, nullptr, 0, nullptr); }));
    return {};
  }

  // Each change answers with its `errno` in `data`. The answers fill the list, so it takes no events either.
  Result<Receipts> change_both_filters(int descriptor, int flags, std::uint64_t token) {
    const std::array changes{make_change(descriptor, EVFILT_READ, flags | EV_RECEIPT, 0, token),
                             make_change(descriptor, EVFILT_WRITE, flags | EV_RECEIPT, 0, token)};
    Receipts receipts{};
    POLDER_TRY(system_call([&] { return kevent(queue_.get(), changes.data(), 2, receipts.data(), 2, nullptr); }));
    return receipts;
  }

  Descriptor queue_;
  std::array<Event, 512> events_{};
};

}  // namespace

Result<std::shared_ptr<Network>> make_network(std::size_t processors) {
  POLDER_TRY_ASSIGN(auto pollers, PosixNetwork::open_pollers<KqueuePoller>(processors));
  return std::make_shared<PosixNetwork>(std::move(pollers));
}

}  // namespace polder::detail
