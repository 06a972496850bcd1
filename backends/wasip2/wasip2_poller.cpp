#include "backends/wasip2/wasip2_poller.hpp"

#include <algorithm>
#include <array>
#include <optional>

namespace polder {

Time platform::now() { return Time(Clock::duration(wasi::now())); }

namespace detail {

namespace {

using namespace std::chrono_literals;

// With a fresh budget, a poll of this many entries reports all that are ready.
constexpr std::size_t surely_complete = 120;

// A shorter list is cut short too seldom to starve anybody, and is not worth three more host calls.
constexpr std::size_t fewest_to_yield_for = 16;

// For a host whose send buffers cannot be raised. Linux gives a peer that never reads about as long.
constexpr auto longest_linger = 60s;
constexpr auto longest_wait_at_exit = 10s;

}  // namespace

void let_host_yield() {
  const wasi::Pollable clock(wasi::subscribe_duration(0));
  const wasi::Id id = clock.id();
  std::uint32_t index = 0;
  const wasi::ReturnInto place(std::as_writable_bytes(std::span(&index, 1)));
  wasi::Items<std::uint32_t> ready{};
  wasi::poll(&id, 1, &ready);
}

void Wasip2Poller::poll_host(const Batch& watches, Duration timeout, WakeList& woken) {
  if (!lingering_.empty() && lingering_.front().give_up != Time::max()) {
    timeout = std::min(timeout, Duration(lingering_.front().give_up - platform::now()));
  }
  // Ask in lists that the host cannot cut short. Only to sleep does it take one with everything in it.
  const bool is_long = watches.size() > surely_complete;
  for (std::size_t first = 0; is_long && first < watches.size(); first += surely_complete) {
    poll_once(watches, first, std::min(watches.size() - first, surely_complete), Duration(), woken);
  }
  const auto is_listed = [](const Watch* watch) { return watch->list != nullptr; };
  if (!is_long || (timeout != Duration() && std::ranges::all_of(watches, is_listed)))
    poll_once(watches, 0, watches.size(), timeout, woken);
  tend_lingerers();
}

void Wasip2Poller::poll_once(const Batch& watches, std::size_t first, std::size_t count, Duration timeout,
                             WakeList& woken) {
  if (count >= fewest_to_yield_for) let_host_yield();
  pollables_.clear();
  for (const Watch* watch : std::span(watches).subspan(first, count)) pollables_.push_back(watch->source);
  std::optional<wasi::Pollable> clock;
  if (timeout != Duration::forever() || count == 0) {  // An empty list traps.
    clock.emplace(
        wasi::subscribe_duration(static_cast<std::uint64_t>(std::min<Clock::duration>(timeout.value(), 1h).count())));
    pollables_.push_back(clock->id());
  }

  ready_.resize(pollables_.size());
  wasi::Items<std::uint32_t> ready{};
  {
    const wasi::ReturnInto place(std::as_writable_bytes(std::span(ready_)));
    wasi::poll(pollables_.data(), pollables_.size(), &ready);
  }
  for (std::size_t each = 0; each < ready.size; ++each) {
    if (const std::size_t index = ready_[each]; index < count) fire(*watches[first + index], woken);
  }
}

void Wasip2Poller::reserve(std::size_t watches) {
  pollables_.reserve(watches + 1);
  ready_.reserve(watches + 1);
}

void Wasip2Poller::drop_when_flushed(OwnedConnection& connection) {
  HostConnection& host = connection.front();
  remove(host.flushed);
  host.flushed.attempt.reset();
  if (const Result<> ended = host.try_end_output(); ended || ended.error() != Errc::would_block) {
    connection.clear();
    release_room(HostConnection::watches);
    return;
  }
  const SendBuffers& buffers = SendBuffers::find(host.socket.id());
  static_cast<void>(wasi::perform(wasi::tcp_set_send_buffer, host.socket.id(), buffers.at_close));
  host.flushed.since = host.readable.since = platform::now();
  // Dropping it in Wasmtime would stall every other connection.
  if (!buffers.are_the_kernels) host.give_up = host.flushed.since + longest_linger;
  add(host.flushed);
  add(host.readable);
  lingering_.splice(lingering_.end(), connection);
}

bool Wasip2Poller::may_drop(HostConnection& connection) {
  // Input is discarded, or a peer that writes before it reads would wait for this end, as this one
  // waits for it.
  if (!connection.readable.list && !connection.input_has_ended) {
    std::array<std::byte, std::size_t{16} * 1024> discarded;  // NOLINT(*-member-init): never read.
    const Result<std::size_t> count = connection.input.read_now(discarded);
    connection.input_has_ended = count ? *count == 0 : count.error() != Errc::would_block;
    if (!connection.input_has_ended) add(connection.readable);
  }
  if (connection.give_up != Time::max() && connection.give_up <= platform::now()) return true;
  if (connection.flushed.list) return false;
  const Result<> ended = connection.try_end_output();
  if (ended || ended.error() != Errc::would_block) return true;
  add(connection.flushed);
  return false;
}

void Wasip2Poller::tend_lingerers() {
  lingering_.remove_if([this](HostConnection& connection) {
    if (!may_drop(connection)) return false;
    remove(connection.flushed);
    remove(connection.readable);
    release_room(HostConnection::watches);
    return true;
  });
}

void Wasip2Poller::finish() {
  const Time give_up = platform::now() + longest_wait_at_exit;
  while (!lingering_.empty() && platform::now() < give_up) {
    WakeList nobody;
    poll(give_up - platform::now(), nobody);
  }
  // Dropping the rest would block. They go when the instance does.
  if (lingering_.empty()) return;
  static auto& abandoned = *new std::list<HostConnection>;
  for (HostConnection& connection : lingering_) {
    remove(connection.flushed);
    remove(connection.readable);
  }
  abandoned.splice(abandoned.end(), lingering_);
}

Wasip2Poller::~Wasip2Poller() { finish(); }

}  // namespace detail

}  // namespace polder
