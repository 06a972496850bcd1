// Signals, which one handler writes into a pipe for each watch.
#include <pthread.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <mutex>
#include <tuple>

#include "backends/posix/pipe_end.hpp"

namespace polder::detail {

namespace {

// In the order of `Signal`.
constexpr std::array signal_numbers{SIGINT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2};

// The handler can take no lock, so watches sit in a fixed table of atomics.
struct Subscription {
  std::atomic<unsigned> signals{0};  // A bit for each `Signal`. Zero while `pipe` is not to be used.
  std::atomic<int> pipe{-1};
};

std::array<Subscription, 64> subscriptions;
std::atomic<int> handlers_running{0};

std::mutex setup_mutex;  // Guards the changes to `subscriptions`, and all below.
std::array<unsigned, signal_numbers.size()> watcher_counts;
std::array<struct sigaction, signal_numbers.size()> earlier_actions;

void on_signal(int number) {
  const int interrupted_errno = errno;
  handlers_running.fetch_add(1);
  const auto index = static_cast<std::uint8_t>(std::ranges::find(signal_numbers, number) - signal_numbers.begin());
  for (const Subscription& subscription : subscriptions) {
    // If the pipe is full, thousands of signals are waiting already.
    if (subscription.signals.load() >> index & 1U) std::ignore = write(subscription.pipe.load(), &index, 1);
  }
  handlers_running.fetch_sub(1);
  errno = interrupted_errno;
}

// A child has copies of the pipes, so its signals would reach the parent's watches, and do nothing to the child.
void forget_watches_in_child() {
  for (std::size_t index = 0; index < signal_numbers.size(); ++index) {
    if (std::exchange(watcher_counts[index], 0) != 0)
      sigaction(signal_numbers[index], &earlier_actions[index], nullptr);
  }
  for (Subscription& subscription : subscriptions) {
    subscription.signals.store(0);
    subscription.pipe.store(-1);
  }
  handlers_running.store(0);
  setup_mutex.unlock();
}

class SignalQueue final : public PipeEnd {
 public:
  SignalQueue(PosixNetwork& network, Descriptor reader, Descriptor writer)
      : PipeEnd(network, std::move(reader), Lane::read), writer_(std::move(writer)) {}

  Result<> subscribe(unsigned signals) {
    [[maybe_unused]] static const int guards_forks =
        pthread_atfork([] { setup_mutex.lock(); }, [] { setup_mutex.unlock(); }, forget_watches_in_child);
    const std::lock_guard guard(setup_mutex);
    const auto vacant =
        std::ranges::find_if(subscriptions, [](const Subscription& each) { return each.pipe.load() < 0; });
    if (vacant == subscriptions.end()) return fail(Errc::limit_reached, "a process has at most 64 signal watches");
    subscription_ = &*vacant;
    subscription_->pipe.store(writer_.get());
    subscription_->signals.store(signals);

    struct sigaction action{};
    action.sa_handler = on_signal;
    action.sa_flags = SA_RESTART | SA_ONSTACK;  // A fiber's stack may have no room for a signal frame.
    for (std::size_t index = 0; index < signal_numbers.size(); ++index) {
      if ((signals >> index & 1U) && watcher_counts[index]++ == 0) {
        sigaction(signal_numbers[index], &action, &earlier_actions[index]);
      }
    }
    return {};
  }

  void release() override {
    if (subscription_) unsubscribe();
    writer_.close();
    PipeEnd::release();
  }

 private:
  void unsubscribe() {
    const std::lock_guard guard(setup_mutex);
    const unsigned signals = subscription_->signals.exchange(0);
    for (std::size_t index = 0; index < signal_numbers.size(); ++index) {
      if ((signals >> index & 1U) && --watcher_counts[index] == 0) {
        sigaction(signal_numbers[index], &earlier_actions[index], nullptr);
      }
    }
    // A handler on another thread may have seen the old mask, and be about to write.
    for (unsigned round = 0; handlers_running.load() != 0; ++round) platform::relax(round);
    subscription_->pipe.store(-1);
  }

  Descriptor writer_;
  Subscription* subscription_ = nullptr;
};

}  // namespace

Result<Owned<StreamHandle>> PosixNetwork::watch_signals(std::span<const Signal> signals) {
  unsigned mask = 0;
  for (const Signal signal : signals) mask |= 1U << static_cast<unsigned>(signal);
  POLDER_TRY_ASSIGN(auto ends, open_pipe_ends());
  POLDER_TRY_ASSIGN(auto handle, open_watched<SignalQueue>(*this, std::move(ends.first), std::move(ends.second)));
  POLDER_TRY(handle->subscribe(mask));
  return handle;
}

}  // namespace polder::detail
