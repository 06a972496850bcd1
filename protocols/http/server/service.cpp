#include "http/server/service.hpp"

#include <cstdio>
#include <polder/catching.hpp>

namespace polder::http::detail {

// By where the caller's stack lies.
Service::Shard& Service::any_shard() {
  constexpr std::uint64_t golden_ratio = 0x9E3779B97F4A7C15;  // Its product's high bits depend on all of an address.
  const char on_this_stack = 0;
  const std::uint64_t mixed = reinterpret_cast<std::uintptr_t>(&on_this_stack) * golden_ratio;
  return shards_[static_cast<std::size_t>(mixed >> 32U) % shards_.size()];
}

void Service::begin_shutdown() {
  is_shutting_down_ = true;
  for (Shard& shard : shards_) shard.shutdown.set();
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
