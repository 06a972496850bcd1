#include <algorithm>
#include <array>
#include <cstdlib>
#include <polder/allocating.hpp>
#include <polder/capabilities.hpp>
#include <string>

#include "runtime/base/signal_relay.hpp"

namespace polder {

namespace {

constexpr unsigned bit(Host host) { return 1U << static_cast<unsigned>(host); }

constexpr unsigned posix = bit(Host::posix);
constexpr unsigned native = posix | bit(Host::windows);
constexpr unsigned wasip1 = bit(Host::wasip1);
constexpr unsigned wasi_sockets = bit(Host::wasip2) | bit(Host::wasip3);
constexpr unsigned web = bit(Host::web);
#ifdef POLDER_WEB_HAS_FILES  // With the SDK's C library.
constexpr unsigned web_with_files = web;
#else
constexpr unsigned web_with_files = 0;
#endif

constexpr std::array rows = std::to_array<CapabilityRow>({
    {Capability::dial, "dialling", native | wasi_sockets | web},
    {Capability::addresses, "a socket's addresses", native | wasi_sockets | web},
    {Capability::names, "name lookup", native | wasi_sockets | web},
    {Capability::no_delay, "TCP_NODELAY", native | web},
    {Capability::keep_alive, "keep-alive probes", native | wasi_sockets | web},
    {Capability::buffer_sizes, "socket buffer sizes", native | wasi_sockets},
    {Capability::udp, "UDP", native | wasi_sockets},
    {Capability::multicast, "multicast", native},
    {Capability::unix_sockets, "Unix-domain sockets", posix},
    {Capability::pipes, "pipes", native},
    {Capability::standard_input, "standard input", native | wasip1 | wasi_sockets | web},
    {Capability::files, "files", native | wasip1 | wasi_sockets | web_with_files},
    {Capability::foreign_descriptors, "another library's descriptors", native},
    {Capability::processes, "child processes", native},
    {Capability::signals, "signals", native},
    {Capability::threads, "threads", native},
});

// In the order of `Host`.
constexpr std::array<std::string_view, 7> target_names{
    "linux, macos, freebsd", "windows", "wasip1", "wasip2", "web", "wasip3", "wasihttp"};

const CapabilityRow& row_of(Capability capability) {
  return *std::ranges::find(rows, capability, &CapabilityRow::capability);
}

std::unexpected<Error> explain_lack_of(const CapabilityRow& row) {
  std::string reason = "no support here for " + std::string(row.description) + "; these targets have it";
  std::string_view separator = ": ";
  for (std::size_t host = 0; host < target_names.size(); ++host) {
    if (!row.holds_on(static_cast<Host>(host))) continue;
    reason.append(separator).append(target_names[host]);
    separator = ", ";
  }
  return fail(Errc::not_supported, reason);
}

}  // namespace

std::span<const CapabilityRow> capability_table() { return rows; }

Host this_host() { return Host::POLDER_HOST; }

const char* detail::signal_relay() {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): these hosts have one thread.
  return (bit(Host::POLDER_HOST) & (wasi_sockets | web)) != 0 ? std::getenv("POLDER_SIGNALS") : nullptr;
}

bool supports(Capability capability) {
  return row_of(capability).holds_on(this_host()) || (capability == Capability::signals && detail::signal_relay());
}

std::unexpected<Error> unsupported(Capability capability) {
  const CapabilityRow& row = row_of(capability);
  return fail(allocating([&]() -> Result<> { return explain_lack_of(row); }).error());
}

}  // namespace polder
