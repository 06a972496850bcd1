#include "backends/wasi/wasi_stream.hpp"

#include "backends/wasi/hang_up.hpp"

namespace polder::detail {

void WasiStream::tell(Events events) {
  WakeList woken;
  desc().notify(events, woken);
}

Result<std::size_t> WasiStream::ask_host(std::span<std::byte> into) {
  if (end_) return *end_;
  Result<std::size_t> count = read_now(into);
  if (count ? *count == 0 : count.error() != Errc::would_block) {
    end_ = count;
    tell({.read = true, .watch = true});
  }
  return count;
}

Result<std::size_t> WasiStream::take(std::span<std::byte> into) {
  if (ahead_.empty()) return ask_host(into);
  if (ahead_.is_full()) tell({.watch = true});
  return ahead_.take(into);
}

Result<std::size_t> WasiStream::receive(std::span<std::byte> into, bool is_drained) {
  stop_watching_input();
  is_reading_ = true;
  Result<std::size_t> count = poller().retry(
      desc(), Lane::read, source_, [&] { return take(into); },
      is_drained && !is_readable() ? WasiPoller::Start::when_ready : WasiPoller::Start::now);
  is_reading_ = false;
  return count;
}

// Fails with `would_block` if the host has nothing.
Result<> WasiStream::read_ahead() {
  const Result<std::size_t> count = ask_host(ahead_.prepare(ahead_.next_read_size()));
  ahead_.commit(count.value_or(0));
  if (!count && count.error() == Errc::would_block) return fail(Errc::would_block);
  tell({.read = true});
  return {};
}

Result<> WasiStream::check_readable() { return is_readable() ? Result<>() : read_ahead(); }

Result<> WasiStream::watch_input() {
  if (check_readable()) return {};
  if (!input_watch_.attempt) POLDER_TRY(poller().claim_room(1));
  input_watch_.attempt.emplace(read_ahead_when_polled_);
  input_watch_.since = platform::now();
  poller().add(input_watch_);
  return fail(Errc::would_block);
}

void WasiStream::ReadAheadWhenPolled::operator()() const {
  const Result<> ready = allocating([this] { return stream->check_readable(); });
  stream->input_watch_.is_done = ready || ready.error() != Errc::would_block;
}

void WasiStream::stop_watching_input() {
  poller().remove(input_watch_);
  if (std::exchange(input_watch_.attempt, std::nullopt)) poller().release_room(1);
}

Result<> WasiStream::wait_for_end() {
  while (!end_) {
    if (ahead_.is_full()) {
      if (const Status status = desc().wait(Lane::watch); !status) return fail(status.error());
      continue;
    }
    POLDER_TRY(poller().retry(
        desc(), Lane::watch, source_,
        [this]() -> Result<> {
          if (end_ || ahead_.is_full()) return {};
          return is_reading_ ? fail(Errc::would_block) : read_ahead();
        },
        WasiPoller::Start::when_ready));
    if (const Status status = desc().may_go_on(Lane::watch); !status) return fail(status.error());
  }
  return {};
}

Result<HangUp> WasiStream::wait_for_hang_up(HangUp extent) {
  POLDER_TRY(wait_for_end());
  return wait_after_end_of_input(desc(), extent, [this] { return !*end_ || is_disconnected(); });
}

}  // namespace polder::detail
