// Locks that park the fiber and leave its thread free. Plain threads may use them too.
//
// Destroying one fails the calls that are waiting for it with `closed`.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <polder/detail/invoke.hpp>
#include <polder/detail/wait_list.hpp>
#include <polder/error.hpp>

namespace polder {

/// A count of permits. Waiters get them in the order in which they came.
class Semaphore {
 public:
  explicit Semaphore(std::size_t permits = 0) : permits_(permits) {}
  Semaphore(const Semaphore&) = delete;
  Semaphore& operator=(const Semaphore&) = delete;
  ~Semaphore();

  /// Waits for a permit. Fails with `cancelled`, and has then taken none.
  [[nodiscard]] Result<> acquire();
  [[nodiscard]] bool try_acquire();
  void release(std::size_t permits = 1);

 private:
  detail::WaitLock lock_;  // Guards all below.
  std::size_t permits_;
  detail::WaitList waiters_;
};

/// A non-recursive mutex that may be held across any wait, which `std::mutex` may not. Waiters get it in the order in
/// which they came. A running fiber may take it ahead of the first, until that one has tried once.
class Mutex {
 public:
  Mutex() = default;
  Mutex(const Mutex&) = delete;
  Mutex& operator=(const Mutex&) = delete;
  ~Mutex();

  /// Waits for the mutex and gives a guard. Fails with `cancelled`.
  [[nodiscard]] Result<std::unique_lock<Mutex>> acquire();

  /// For `std::lock_guard` and its kin. It cannot report an error, so it ignores cancellation, and ends the program
  /// if the mutex is destroyed meanwhile.
  void lock();
  [[nodiscard]] bool try_lock();
  void unlock();

 private:
  Errc take(bool is_cancellable);
  Errc wait_and_take(bool is_cancellable);

  detail::WaitLock lock_;  // Guards all below.
  bool is_held_ = false;
  bool has_woken_one_ = false;  // Which has yet to try.
  unsigned waited_at_fork_depth_ = 0;
  detail::WaitList waiters_;
};

/// A lock for many readers or one writer. They get it in the order in which they came, so neither starves, and a
/// reader that takes it twice can deadlock behind a writer.
class SharedMutex {
 public:
  struct UnlockShared {
    void operator()(SharedMutex* held) const { held->unlock_shared(); }
  };
  /// A reader's guard, which `reset` ends early.
  using SharedLock = std::unique_ptr<SharedMutex, UnlockShared>;

  SharedMutex() = default;
  SharedMutex(const SharedMutex&) = delete;
  SharedMutex& operator=(const SharedMutex&) = delete;
  ~SharedMutex();

  /// These wait for it and give a guard. They fail with `cancelled`.
  [[nodiscard]] Result<std::unique_lock<SharedMutex>> acquire();
  [[nodiscard]] Result<SharedLock> acquire_shared();

  /// For the standard guards, as on `Mutex`.
  void lock() { take_regardless(writer); }
  [[nodiscard]] bool try_lock() { return try_take(writer); }
  void unlock() { give_back(writer); }
  void lock_shared() { take_regardless(reader); }
  [[nodiscard]] bool try_lock_shared() { return try_take(reader); }
  void unlock_shared() { give_back(reader); }

 private:
  // How much of it each takes.
  static constexpr std::size_t reader = 1;
  static constexpr std::size_t writer = SIZE_MAX;

  Result<> take(std::size_t share, bool is_cancellable);
  void take_regardless(std::size_t share);
  bool try_take(std::size_t share);
  void give_back(std::size_t share);

  detail::WaitLock lock_;  // Guards all below.
  std::size_t free_ = writer;
  detail::WaitList waiters_;
};

/// Lets one call succeed, however many make it.
class Once {
 public:
  /// Calls `work` unless an earlier call has succeeded, and waits for one that is under way. After a failure, which
  /// only its own caller gets, the next caller tries again. Fails with `cancelled` while it waits.
  template <class Work>
  [[nodiscard]] Result<> call(Work&& work) {
    if (is_done_.load(std::memory_order_acquire)) return {};
    POLDER_TRY_ASSIGN(const auto turn, mutex_.acquire());
    if (!is_done_.load(std::memory_order_relaxed)) POLDER_TRY(detail::invoke_for_error(std::forward<Work>(work)));
    is_done_.store(true, std::memory_order_release);
    return {};
  }

 private:
  std::atomic<bool> is_done_ = false;
  Mutex mutex_;
};

/// A condition variable for `Mutex`.
class Condition {
 public:
  Condition() = default;
  Condition(const Condition&) = delete;
  Condition& operator=(const Condition&) = delete;
  ~Condition();

  /// Releases the mutex and waits for a notification. Holds the mutex again when it returns, also
  /// with `cancelled`, but not with `closed`, since the mutex may have gone too. A wait that fails has used up no
  /// notification.
  [[nodiscard]] Result<> wait(std::unique_lock<Mutex>& held);

  /// Waits until `is_met()`.
  template <class Predicate>
  [[nodiscard]] Result<> wait(std::unique_lock<Mutex>& held, Predicate is_met) {
    while (!is_met()) POLDER_TRY(wait(held));
    return {};
  }

  void notify_one();
  void notify_all();

 private:
  detail::WaitLock lock_;
  detail::WaitList waiters_;
};

}  // namespace polder
