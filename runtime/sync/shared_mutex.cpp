#include <polder/sync.hpp>

#include "runtime/base/fatal.hpp"
#include "runtime/scheduler/worker.hpp"

namespace polder {

using namespace detail;

namespace {

struct Claim : WaitNode {
  std::size_t share;
};

}  // namespace

SharedMutex::~SharedMutex() { evict(waiters_, lock_); }

Result<std::unique_lock<SharedMutex>> SharedMutex::acquire() {
  POLDER_TRY(take(writer, true));
  return std::unique_lock(*this, std::adopt_lock);
}

Result<SharedMutex::SharedLock> SharedMutex::acquire_shared() {
  POLDER_TRY(take(reader, true));
  return SharedLock(this);
}

Result<> SharedMutex::take(std::size_t share, bool is_cancellable) {
  constexpr std::string_view operation = "acquire a shared mutex";
  if (const Status status = checkpoint_in(lock_); !status && (is_cancellable || status.error() == Errc::closed))
    return fail_during(operation, status.error());
  if (try_take(share)) return {};

  const LockHold hold(lock_);
  lock_.lock();
  if (waiters_.empty() && share <= free_) {
    free_ -= share;
    lock_.unlock();
    return {};
  }
  Claim claim{{.returns = true}, share};
  const Status status = wait_in(waiters_, claim, lock_, {.kind = WaitKind::mutex, .cancellable = is_cancellable});
  if (status) return {};
  give_back(0);  // Readers may have waited only for this writer.
  return fail_during(operation, status.error());
}

void SharedMutex::take_regardless(std::size_t share) {
  if (const Result<> taken = take(share, false); !taken) die(taken.error().message());
}

bool SharedMutex::try_take(std::size_t share) {
  const std::lock_guard guard(lock_);
  if (!waiters_.empty() || share > free_) return false;
  free_ -= share;
  return true;
}

void SharedMutex::give_back(std::size_t share) {
  WakeList woken;
  const std::lock_guard guard(lock_);
  free_ += share;
  while (!waiters_.empty() && static_cast<Claim*>(waiters_.front())->share <= free_) {
    auto& first = static_cast<Claim&>(*waiters_.pop_front());
    if (claim_unlisted(first, woken)) free_ -= first.share;
  }
}

}  // namespace polder
