#include "http/server/service.hpp"

#include <cstdio>
#include <polder/catching.hpp>

namespace polder::http::detail {

namespace {

// At shutdown, an idle connection waits this long for a request that is already on its way.
constexpr std::chrono::milliseconds shutdown_idle_timeout(100);

}  // namespace

Service::Shard& Service::shard_for(const void* object) {
  constexpr std::uint64_t golden_ratio = 0x9E3779B97F4A7C15;  // Its product's high bits depend on all of an address.
  const std::uint64_t mixed = reinterpret_cast<std::uintptr_t>(object) * golden_ratio;
  return shards_[static_cast<std::size_t>(mixed >> 32U) % shards_.size()];
}

Service::IdleGuard::IdleGuard(Service& service, Stream& stream)
    : service_(service), shard_(service.shard_for(this)), stream_(stream) {
  const std::lock_guard guard(shard_.lock);
  place_ = shard_.idle_guards.insert(shard_.idle_guards.end(), this);
}

Service::IdleGuard::~IdleGuard() {
  const std::lock_guard guard(shard_.lock);
  shard_.idle_guards.erase(place_);
}

// Against `begin_shutdown`: each side sets its own flag and then reads the other's, so one of them
// sees both and shortens the wait.
void Service::IdleGuard::begin(Duration timeout) {
  stream_.set_read_deadline(timeout);
  is_idle_ = true;
  if (service_.is_shutting_down_) stream_.set_read_deadline(shutdown_idle_timeout);
}

void Service::IdleGuard::end() {
  is_idle_ = false;
  // Waits out `begin_shutdown`, which could otherwise cut a deadline that is meant for the next request.
  if (service_.is_shutting_down_) const std::lock_guard guard(shard_.lock);
}

void Service::begin_shutdown() {
  is_shutting_down_ = true;
  for (Shard& shard : shards_) {
    const std::lock_guard guard(shard.lock);
    shard.shutdown.set();
    for (const IdleGuard* idle_guard : shard.idle_guards) {
      if (idle_guard->is_idle_) idle_guard->stream_.set_read_deadline(shutdown_idle_timeout);
    }
  }
}

Result<> Service::wait_for_shutdown() {
  const char on_this_stack = 0;
  return shard_for(&on_this_stack).shutdown.wait();
}

void Service::report(const Error& error) const {
  const Result<> told = catching([&]() -> Result<> {
    if (!options.on_error) return fail(error);
    options.on_error(error);
    return {};
  });
  if (!told) std::fprintf(stderr, "polder: %s\n", told.error().message().c_str());
}

}  // namespace polder::http::detail
