#include "backends/iocp/child_pipe.hpp"

#include <atomic>
#include <mutex>
#include <tuple>

#include "backends/iocp/queue_handle.hpp"

namespace polder::detail {

namespace {

// Moves bytes between a named pipe and a queue, one transfer at a time, on Windows' own threads. So no cancel ever cuts
// a transfer, and what the queue has accepted still goes out after the stream is closed.
class Pump : OVERLAPPED, public std::enable_shared_from_this<Pump> {
 public:
  Pump(KernelHandle pipe, Lane direction) : OVERLAPPED{}, pipe_(std::move(pipe)), direction_(direction) {}

  Result<> attach() { return BindIoCompletionCallback(pipe_.get(), on_done, 0) ? Result<>() : fail_with_last_error(); }

  /// Call after each change to the queue.
  void advance() {
    const std::lock_guard guard(mutex_);
    if (!under_way_ && pipe_) direction_ == Lane::read ? read_more() : write_more();
  }

  /// A read is given up, so that the child hears of it.
  void end() {
    queue->end();
    const std::lock_guard guard(mutex_);
    if (direction_ == Lane::read) pipe_.reset();
    if (!under_way_ && pipe_) write_more();
  }

  const std::shared_ptr<ByteQueue> queue = std::make_shared<ByteQueue>(queue_capacity);

 private:
  void read_more() {
    if (!unqueued_.empty()) unqueued_ = unqueued_.subspan(queue->put(unqueued_).value_or(0));
    if (unqueued_.empty()) note_start(ReadFile(pipe_.get(), buffer_.data(), queue_capacity, nullptr, this));
  }

  void write_more() {
    const Result<std::size_t> count = queue->take(buffer_);
    if (count == 0U) pipe_.reset();
    if (count && pipe_) note_start(WriteFile(pipe_.get(), buffer_.data(), static_cast<DWORD>(*count), nullptr, this));
  }

  // A transfer that succeeds at once is reported too.
  void note_start(BOOL has_succeeded) {
    if (has_succeeded || GetLastError() == ERROR_IO_PENDING) {
      under_way_ = shared_from_this();
    } else {
      break_off();
    }
  }

  void break_off() {
    queue->end();
    pipe_.reset();
  }

  static void CALLBACK on_done(DWORD failure, DWORD count, OVERLAPPED* transfer) {
    auto& pump = *static_cast<Pump*>(transfer);
    std::shared_ptr<Pump> alive;
    {
      const std::lock_guard guard(pump.mutex_);
      alive = std::move(pump.under_way_);
      if (failure != 0) return pump.break_off();
      if (pump.direction_ == Lane::read) pump.unqueued_ = std::span(pump.buffer_).first(count);
    }
    pump.advance();
  }

  std::mutex mutex_;  // Guards all below.
  KernelHandle pipe_;
  const Lane direction_;
  std::shared_ptr<Pump> under_way_;  // Itself, during a transfer.
  std::array<std::byte, queue_capacity> buffer_{};
  Bytes unqueued_;
};

class PumpedEnd final : public PipeEnd {
 public:
  PumpedEnd(Network& network, std::shared_ptr<Pump> pump, Lane direction)
      : PipeEnd(network, pump->queue, direction), pump_(std::move(pump)) {}

  Result<std::size_t> read(std::span<std::byte> into) override { return then_advance(PipeEnd::read(into)); }
  Result<std::size_t> write(std::span<const Bytes> pieces) override { return then_advance(PipeEnd::write(pieces)); }

  void release() override {
    PipeEnd::release();
    pump_->end();
  }

 private:
  Result<std::size_t> then_advance(Result<std::size_t> count) {
    pump_->advance();
    return count;
  }

  const std::shared_ptr<Pump> pump_;
};

}  // namespace

// It has one instance, and is made only if the name is free. So if the second call succeeds, both ends are ours.
Result<ChildPipe> open_child_pipe(Network& network, Lane direction) {
  static std::atomic<std::uint64_t> made{0};
  const std::wstring name = LR"(\\.\pipe\polder-)" + std::to_wstring(GetCurrentProcessId()) + L"-" +
                            std::to_wstring(platform::now().time_since_epoch().count()) + L"-" +
                            std::to_wstring(++made);
  const bool reads = direction == Lane::read;
  const DWORD mode =
      (reads ? PIPE_ACCESS_INBOUND : PIPE_ACCESS_OUTBOUND) | FILE_FLAG_OVERLAPPED | FILE_FLAG_FIRST_PIPE_INSTANCE;
  POLDER_TRY_ASSIGN(KernelHandle ours, own_handle(CreateNamedPipeW(name.c_str(), mode, PIPE_REJECT_REMOTE_CLIENTS, 1,
                                                                   queue_capacity, queue_capacity, 0, nullptr)));
  const DWORD access = reads ? GENERIC_WRITE | FILE_READ_ATTRIBUTES : GENERIC_READ | FILE_WRITE_ATTRIBUTES;
  POLDER_TRY_ASSIGN(KernelHandle theirs,
                    own_handle(CreateFileW(name.c_str(), access, 0, nullptr, OPEN_EXISTING, 0, nullptr)));
  const auto pump = std::make_shared<Pump>(std::move(ours), direction);
  POLDER_TRY(pump->attach());
  ChildPipe pipe{make_handle<PumpedEnd>(network, pump, direction), std::move(theirs)};
  pump->advance();
  return pipe;
}

}  // namespace polder::detail
