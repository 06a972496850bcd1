#include "runtime/net/names.hpp"

#include <algorithm>
#include <memory>
#include <mutex>
#include <polder/catching.hpp>
#include <polder/task.hpp>
#include <utility>

#include "runtime/io/turn.hpp"
#include "runtime/scheduler/thread_pool.hpp"

namespace polder {

namespace detail {

namespace {

// Lookups have their own threads, so that a dead name server cannot hold up files.
constexpr std::size_t most_lookup_threads = 64;

// Shared by all runtimes and never joined: neither a run nor the process waits for an abandoned lookup.
ThreadPool& lookup_threads() {
  static platform::Mutex mutex;
  static ThreadPool* pool = nullptr;
  static unsigned made_in = 0;
  const std::lock_guard guard(mutex);
  // A forked child has none of its parent's threads.
  if (!pool || made_in != platform::fork_depth()) pool = new ThreadPool(most_lookup_threads, true);
  made_in = platform::fork_depth();
  return *pool;
}

// RFC 6761 reserves these names for loopback, and asks that no name server be troubled with them.
bool is_localhost(std::string_view name) {
  if (name.ends_with('.')) name.remove_suffix(1);
  return name == "localhost" || name.ends_with(".localhost");
}

Address loopback(Family family) {
  if (family == Family::ipv4) return {std::array<std::uint8_t, 4>{127, 0, 0, 1}, 0};
  return {std::array<std::uint8_t, 16>{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1}, 0};
}

Result<std::vector<Address>> ask_resolver(const std::string& name, Family family) {
  if (is_localhost(name)) return std::vector{loopback(family)};
  const Scheduler& scheduler = current_fiber()->scheduler();
  if (const auto& resolver = scheduler.options().resolver) {
    return run_blocking_lookup([resolver, name, family] { return resolver(name, family); });
  }
  return scheduler.network().resolve(name, family);
}

}  // namespace

Result<std::vector<Address>> run_blocking_lookup(std::function<Result<std::vector<Address>>()> lookup) {
  if (!platform::has_threads || current_fiber()->scheduler().order().is_simulated()) return lookup();

  ThreadPool& threads = lookup_threads();

  struct Shared {
    Result<std::vector<Address>> addresses;
    EventCore done;
  };
  const auto shared = std::make_shared<Shared>();
  ThreadPool::Job job{{}, [shared, lookup = std::move(lookup)] {
                        shared->addresses = catching([&] { return allocating(lookup); });
                        shared->done.set();
                      }};
  POLDER_TRY(threads.submit(job));
  if (!shared->done.wait({WaitKind::name_lookup})) {
    threads.withdraw(job);
    return fail(Errc::cancelled);
  }
  return std::move(shared->addresses);
}

Result<std::vector<Address>> look_up(const Endpoint& endpoint, Family family) {
  POLDER_TRY_ASSIGN(std::vector<Address> addresses, ask_resolver(endpoint.name, family));
  std::erase_if(addresses, [&](const Address& address) { return address.family() != family; });
  if (addresses.empty()) return fail(Errc::name_not_found);
  for (Address& address : addresses) address = address.with_port(endpoint.port);
  return addresses;
}

Address reachable(const Address& address) {
  const bool is_unspecified = std::ranges::all_of(address.ip(), [](std::uint8_t part) { return part == 0; });
  return is_unspecified ? loopback(address.family()).with_port(address.port()) : address;
}

Error more_telling(const Error& first, const Error& second) { return first == Errc::name_not_found ? second : first; }

Result<Address> address_to_bind(const Network& network, std::string_view host_and_port) {
  POLDER_TRY_ASSIGN(const Endpoint endpoint, parse_endpoint(host_and_port));
  if (endpoint.address) return *endpoint.address;
  if (endpoint.is_wildcard()) {
    const Address any = network.is_dual_stack() ? Address(std::array<std::uint8_t, 16>{}, 0) : Address();
    return any.with_port(endpoint.port);
  }
  auto found = look_up(endpoint, Family::ipv4);
  if (!found && found.error() == Errc::name_not_found) found = look_up(endpoint, Family::ipv6);
  if (!found) return fail(std::move(found).error());
  return found->front();
}

}  // namespace detail

Result<std::vector<Address>> resolve(std::string_view host_and_port) {
  using namespace detail;
  return with_network("resolve", host_and_port, [&](Network&) -> Result<std::vector<Address>> {
    POLDER_TRY_ASSIGN(const Endpoint endpoint, parse_endpoint(host_and_port));
    if (endpoint.address) return std::vector{*endpoint.address};
    if (endpoint.is_wildcard()) return fail(Errc::invalid_argument, "the host is missing");

    POLDER_TRY_ASSIGN(auto other, spawn([&] { return allocating([&] { return look_up(endpoint, Family::ipv6); }); },
                                        {.name = "lookup"}));
    auto ipv4 = look_up(endpoint, Family::ipv4);
    auto ipv6 = other.join();
    if (current_fiber()->is_cancelled()) return fail(Errc::cancelled);
    if (!ipv4 && !ipv6) return fail(more_telling(ipv4.error(), ipv6.error()));
    if (!ipv4) return ipv6;
    if (ipv6) ipv4->insert(ipv4->end(), ipv6->begin(), ipv6->end());
    return ipv4;
  });
}

}  // namespace polder
