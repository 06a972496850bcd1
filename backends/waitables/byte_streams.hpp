// The two ends of a `stream<u8>`, for sockets, standard input and bodies.
#pragma once

#include <optional>
#include <polder/stream.hpp>

#include "backends/waitables/waitable.hpp"
#include "backends/wasi/read_ahead.hpp"

namespace polder::wasi {

using ReadEnd = Owned<Id, wasi_cli_stdin_stream_u8_drop_readable>;
using WriteEnd = Owned<Id, wasi_cli_stdin_stream_u8_drop_writable>;

// A stream has one read in progress at most. As a rule that goes straight into the reader's buffer.
//
// A stream that ends does not say why. A future beside it does, which is its result future.
class Input : public Waitable {
 public:
  /// It waits in the record's read and watch lanes.
  Input(PollDesc* desc, Id stream) : desc_(desc), stream_(stream) {}
  /// Gives it another record, or none while nobody uses it.
  void move_to(PollDesc* desc) { desc_ = desc; }

  /// Zero means the end.
  Result<std::size_t> read(std::span<std::byte> into);
  /// Whether `read` would not wait, as far as is known.
  [[nodiscard]] bool is_readable() const { return !ahead_.empty() || end_; }
  /// The same, after asking the host.
  bool poll_readable();
  /// As `StreamHandle::watch_input`.
  Result<> watch_input();
  Result<> wait_readable() {
    return desc_->retry(Lane::read, [this] { return watch_input(); });
  }
  /// An end behind more than 64 KiB of unread input shows once some of that has been read.
  Result<> wait_for_end();

  /// Null until the end has come.
  [[nodiscard]] const std::optional<Result<>>& end() const { return end_; }
  [[nodiscard]] bool is_exhausted() const { return end_ && ahead_.empty(); }

 protected:
  /// Drops the stream, and cancels a read of the result. For the subclass's destructor.
  void stop();

 private:
  enum class Stage : std::uint8_t { idle, direct, ahead, result };

  /// Starts to read the future, and gives its `Id` and the call's code.
  virtual std::pair<Id, Code> read_result() = 0;
  virtual void cancel_result_read() = 0;
  virtual Result<> take_result() = 0;

  void on_event(Code code, WakeList& woken) final;
  void start(Stage stage, std::span<std::byte> into);
  void read_ahead();
  void cancel_read();
  void finish(Code code);
  std::size_t take_ahead(std::span<std::byte> into);

  PollDesc* desc_;
  ReadEnd stream_;
  Stage stage_ = Stage::idle;
  std::size_t direct_count_ = 0;
  detail::ReadAhead ahead_;
  // A copy of `ahead_` that the host adds to. It stays put while the program reads, and the poller allocates nothing.
  detail::ReadAhead chunk_;
  std::optional<Result<>> end_;
};

class Output final : public Waitable {
 public:
  /// It waits in the record's write lane.
  explicit Output(PollDesc& desc) : desc_(desc) {}
  ~Output() override { close(); }

  /// Makes the stream, and gives the end for the host.
  Id open();
  /// Writes at least one byte. Fails with `broken_pipe` once either end is closed.
  Result<std::size_t> write(Bytes bytes);
  /// Ends the stream, and cuts short a write in progress.
  void close();

  [[nodiscard]] bool was_dropped_by_host() const { return was_dropped_; }

 private:
  void on_event(Code code, WakeList& woken) override;
  void cancel_write();
  void finish(Code code);

  PollDesc& desc_;
  WriteEnd stream_;
  bool is_writing_ = false;
  bool was_dropped_ = false;
  std::size_t written_ = 0;
};

}  // namespace polder::wasi
