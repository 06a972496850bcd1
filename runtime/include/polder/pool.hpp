#pragma once

#include <algorithm>
#include <functional>
#include <list>
#include <memory>
#include <polder/allocating.hpp>
#include <polder/fiber.hpp>
#include <polder/group.hpp>
#include <polder/sync.hpp>

namespace polder {

template <class T>
struct PoolOptions {
  /// How many connections may exist at once. Zero counts as one.
  std::size_t max_size = 16;
  /// One that nobody has used for this long is closed.
  Duration idle_timeout = std::chrono::seconds(60);
  /// Asked before each reuse, in the fiber that wants the connection. If it gives false, that one is closed.
  std::function<bool(T&)> is_healthy{};
};

/// Lends connections of any type, each to one fiber at a time. Destroying a `T` must close it. Any fiber may use the
/// pool, and a copy is the same pool.
template <class T>
class Pool {
  struct Entry;
  struct State;

 public:
  /// A connection on loan. Destroying it closes the connection, which may be in the middle of a call, and frees its
  /// place in the pool.
  class Lease {
   public:
    Lease(Lease&& other) noexcept = default;
    Lease& operator=(Lease other) noexcept {
      std::swap(pool_, other.pool_);
      held_.swap(other.held_);
      return *this;
    }
    ~Lease() {
      held_.clear();
      if (pool_) pool_->places.release();
    }

    T& operator*() { return held_.front().connection; }
    T* operator->() { return &**this; }

    /// Ends the lease, and keeps the connection for the next. Call it only between two calls of the connection's
    /// protocol.
    void give_back() {
      Lease ended = std::move(*this);
      if (ended.pool_) ended.pool_->keep(ended.held_);
    }

   private:
    friend class Pool;

    explicit Lease(std::shared_ptr<State> pool) : pool_(std::move(pool)) {}

    std::shared_ptr<State> pool_;
    std::list<Entry> held_;  // So that giving it back needs no memory.
  };

  /// `open` makes a connection, in the fiber that needs one.
  explicit Pool(std::function<Result<T>()> open, PoolOptions<T> options = {})
      : state_(std::make_shared<State>(std::move(open), std::move(options))) {}

  /// Waits for a place, in the order in which callers came. It gives the connection that was used last, or else a new
  /// one. Fails with `cancelled`, or as `open` does.
  [[nodiscard]] Result<Lease> acquire() const {
    std::shared_ptr<State> state = state_;
    POLDER_TRY(state->places.acquire());
    Lease lease(std::move(state));
    POLDER_TRY(allocating([&] { return lease.pool_->fill(lease.held_); }));
    return lease;
  }

  /// Calls `work` with a connection, and gives its result. The connection is kept only if `work` succeeds, and the
  /// fiber has not been cancelled meanwhile.
  template <class Work>
  [[nodiscard]] Result<ValueOf<Work, T&>> use(Work&& work) const {
    POLDER_TRY_ASSIGN(Lease lease, acquire());
    auto result = detail::invoke_to_result(std::forward<Work>(work), *lease);
    if (result && !is_cancelled()) lease.give_back();
    return result;
  }

  /// How many connections are open, and not on loan.
  [[nodiscard]] std::size_t idle_count() const {
    const std::lock_guard guard(state_->mutex);
    return state_->idle.size();
  }

 private:
  struct Entry {
    T connection;
    Deadline expiry = Deadline::never();
  };

  struct State {
    State(std::function<Result<T>()> opener, PoolOptions<T> given)
        : open(std::move(opener)), options(std::move(given)), places(std::max<std::size_t>(options.max_size, 1)) {}

    Result<> fill(std::list<Entry>& held) {
      for (;; held.clear()) {
        if (is_cancelled()) return fail(Errc::cancelled);
        {
          const std::lock_guard guard(mutex);
          if (idle.empty()) break;
          held.splice(held.end(), idle, std::prev(idle.end()));
        }
        Entry& entry = held.front();
        if (!entry.expiry.has_passed() && (!options.is_healthy || options.is_healthy(entry.connection))) return {};
      }
      POLDER_TRY_ASSIGN(T connection, open());
      held.push_back({std::move(connection)});
      return {};
    }

    void keep(std::list<Entry>& held) {
      const std::lock_guard guard(mutex);
      held.front().expiry = options.idle_timeout;
      idle.splice(idle.end(), held);
      if (has_reaper || options.idle_timeout == Duration::forever()) return;
      has_reaper = reaper.spawn([this] { reap(); }, {.name = "pool", .inherits = false}).has_value();
    }

    // It holds a place while it closes one, so that the bound holds then too.
    void reap() {
      std::unique_lock guard(mutex);
      for (bool goes_on = true; goes_on && !idle.empty(); guard.lock()) {
        const Deadline due = idle.front().expiry;
        guard.unlock();
        goes_on = sleep(due) && places.acquire();
        if (!goes_on) continue;
        std::list<Entry> expired;
        guard.lock();
        if (!idle.empty() && idle.front().expiry.has_passed()) expired.splice(expired.end(), idle, idle.begin());
        guard.unlock();
        expired.clear();
        places.release();
      }
      has_reaper = false;
    }

    const std::function<Result<T>()> open;
    const PoolOptions<T> options;
    Semaphore places;
    Mutex mutex;            // Guards the next two.
    std::list<Entry> idle;  // The oldest first.
    bool has_reaper = false;
    Group reaper;
  };

  std::shared_ptr<State> state_;
};

}  // namespace polder
