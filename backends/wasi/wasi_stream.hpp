#pragma once

#include <optional>

#include "backends/wasi/read_ahead.hpp"
#include "backends/wasi/wasi_poller.hpp"
#include "runtime/io/network.hpp"

namespace polder::detail {

/// The input of a stream on preview 1 or WASI 0.2, whose polls may be false and say nothing of a hang-up.
class WasiStream : public StreamHandle {
 public:
  /// `source` is what the host polls for input.
  WasiStream(Network& network, std::uint32_t source) : StreamHandle(network), source_(source) {}

  Result<> check_readable() final;
  Result<> watch_input() final;
  Result<HangUp> wait_for_hang_up(HangUp extent) final;

 protected:
  /// For `read`. With `is_drained`, it waits for a poll before it asks the host.
  Result<std::size_t> receive(std::span<std::byte> into, bool is_drained = false);

  /// One read by the host, which may fail with `would_block`.
  virtual Result<std::size_t> read_now(std::span<std::byte> into) = 0;
  /// Once the input has ended: whether the output has too.
  virtual bool is_disconnected() { return true; }

 private:
  struct ReadAheadWhenPolled {
    void operator()() const;

    WasiStream* stream;
  };

  void stop_watching_input() final;
  [[nodiscard]] WasiPoller& poller() const { return static_cast<WasiPoller&>(network().poller(0)); }
  [[nodiscard]] bool is_readable() const { return !ahead_.empty() || end_; }
  Result<std::size_t> take(std::span<std::byte> into);
  Result<std::size_t> ask_host(std::span<std::byte> into);
  Result<> read_ahead();
  Result<> wait_for_end();
  void tell(Events events);

  std::uint32_t source_;
  bool is_reading_ = false;
  ReadAhead ahead_;
  ReadAheadWhenPolled read_ahead_when_polled_{this};
  WasiPoller::Watch input_watch_{{}, source_, Lane::read, &desc()};  // With its `attempt`, it has room in the poller.
  std::optional<Result<std::size_t>> end_;  // Zero or the failure. Hosts report a reset once, and then a clean end.
};

}  // namespace polder::detail
