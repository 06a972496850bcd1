#include "backends/epoll/epoll_poller.hpp"

#include <poll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <cstring>
#include <string>

#include "runtime/base/fatal.hpp"

namespace polder::detail {

namespace {

constexpr std::uint64_t wake_token = 0;

// The number is the same on every architecture. C libraries before glibc 2.35 lack a wrapper.
constexpr long epoll_pwait2_call = 441;

}  // namespace

Result<> EpollPoller::open() {
  POLDER_TRY_ASSIGN(epoll_, Descriptor::open([] { return epoll_create1(EPOLL_CLOEXEC); }));
  POLDER_TRY_ASSIGN(wake_event_, Descriptor::open([] { return eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK); }));
  // Every write to an eventfd is a new edge, so it is never read. Its 64-bit count cannot fill.
  epoll_event event{.events = EPOLLIN | EPOLLET, .data = {.u64 = wake_token}};
  POLDER_TRY(system_call([&] { return epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, wake_event_.get(), &event); }));
  return {};
}

Result<> EpollPoller::watch(int descriptor, PollDesc& desc) {
  epoll_event event{.events = EPOLLIN | EPOLLOUT | EPOLLRDHUP | EPOLLPRI | EPOLLET, .data = {.u64 = desc.token()}};
  registrations_.fetch_add(1, std::memory_order_release);
  if (epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, descriptor, &event) == 0) return {};
  const std::errc code = last_errno();
  if (code == std::errc::operation_not_permitted) return fail(Errc::not_supported);
  if (code == std::errc::no_space_on_device) return fail(Errc::limit_reached, "fs.epoll.max_user_watches is used up");
  return fail(Error(code));
}

void EpollPoller::unwatch(int descriptor) { epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, descriptor, nullptr); }

void EpollPoller::wake() { eventfd_write(wake_event_.get(), 1); }

int EpollPoller::wait_for_events(Duration timeout) {
  using namespace std::chrono;
  const int capacity = static_cast<int>(events_.size());
  if (timeout == Duration() || timeout == Duration::forever()) {
    return epoll_wait(epoll_.get(), events_.data(), capacity, timeout == Duration() ? 0 : -1);
  }
  const nanoseconds length = std::min<nanoseconds>(timeout.value(), hours(24));
  if (has_fine_timeouts_) {
    const std::array<std::int64_t, 2> kernel_timespec{length / 1s, (length % 1s).count()};
    const long count = syscall(epoll_pwait2_call, epoll_.get(), events_.data(), capacity, &kernel_timespec, nullptr, 0);
    // Linux before 5.11 lacks the call, and some sandboxes forbid it.
    if (count >= 0 || (errno != ENOSYS && errno != EPERM)) return static_cast<int>(count);
    has_fine_timeouts_ = false;
  }
  return epoll_wait(epoll_.get(), events_.data(), capacity, static_cast<int>(ceil<milliseconds>(length).count()));
}

void EpollPoller::poll_beside(std::span<Poller* const> others, Duration timeout, WakeList& woken) {
  using namespace std::chrono;
  std::array<pollfd, 1 + most_beside> requests{{{epoll_.get(), POLLIN, 0}}};
  std::ranges::transform(others, requests.begin() + 1, [](Poller* other) {
    return pollfd{static_cast<EpollPoller*>(other)->epoll_.get(), POLLIN, 0};
  });
  const nanoseconds length = has_pending_writes() ? 0ns : std::min<nanoseconds>(timeout.value(), hours(24));
  const timespec limit{.tv_sec = length / 1s, .tv_nsec = (length % 1s).count()};
  ppoll(requests.data(), 1 + others.size(), &limit, nullptr);
  poll(Duration(), woken);
}

void EpollPoller::poll(Duration timeout, WakeList& woken) {
  const int count = wait_for_events(timeout);
  if (count < 0 && errno != EINTR) die(std::string("epoll_wait failed: ") + std::strerror(errno));
  static_cast<void>(registrations_.load(std::memory_order_acquire));
  for (const epoll_event& event : std::span(events_).first(static_cast<std::size_t>(std::max(count, 0)))) {
    if (event.data.u64 == wake_token) continue;
    const bool has_ended = event.events & (EPOLLERR | EPOLLHUP);
    const bool boundary = has_ended || (event.events & (EPOLLRDHUP | EPOLLPRI));
    void* const pending_read = PollDesc::notify_token(event.data.u64,
                                                      {.read = boundary || (event.events & EPOLLIN),
                                                       .write = has_ended || (event.events & EPOLLOUT),
                                                       .boundary = boundary,
                                                       .input_ended = has_ended || (event.events & EPOLLRDHUP),
                                                       .output_ended = has_ended},
                                                      woken);
    if (pending_read) take_pending_read(pending_read);
  }
}

}  // namespace polder::detail
