#include "backends/waitables/byte_streams.hpp"

#include <algorithm>

namespace polder::wasi {

namespace {

// A code has 28 bits for the count.
constexpr std::size_t largest_transfer = (std::size_t{1} << 28U) - 1;

}  // namespace

void Input::start(Stage stage, std::span<std::byte> into) {
  stage_ = stage;
  const Code code = wasi_cli_stdin_stream_u8_read(stream_.get(), reinterpret_cast<std::uint8_t*>(into.data()),
                                                  std::min(into.size(), largest_transfer));
  if (is_blocked(code)) {
    watch(stream_.get());
  } else {
    finish(code);
  }
}

void Input::finish(Code code) {
  const Stage stage = std::exchange(stage_, Stage::idle);
  if (stage == Stage::direct) direct_count_ = count_of(code);
  if (stage == Stage::ahead) {
    const std::size_t taken_meanwhile = chunk_.size() - ahead_.size();
    chunk_.commit(count_of(code));
    chunk_.consume(taken_meanwhile);
    ahead_ = std::move(chunk_);
  }
  if (stage != Stage::result) {
    if (!is_dropped(code)) return;
    if (const auto [future, asked] = read_result(); is_blocked(asked)) {
      stage_ = Stage::result;
      watch(future);
      return;
    }
  }
  unwatch();
  end_ = take_result();
}

void Input::on_event(Code code, WakeList& woken) {
  finish(code);
  if (desc_) desc_->notify({.read = true, .watch = true}, woken);
}

void Input::cancel_read() {
  if (stage_ != Stage::direct && stage_ != Stage::ahead) return;
  unwatch();
  WakeList woken;
  on_event(wasi_cli_stdin_stream_u8_cancel_read(stream_.get()), woken);
}

void Input::stop() {
  unwatch();
  if (stage_ == Stage::ahead) wasi_cli_stdin_stream_u8_cancel_read(stream_.get());
  if (stage_ == Stage::result) cancel_result_read();
  stage_ = Stage::idle;
  stream_.reset();
}

// Unless a read is in progress, or there is no room.
void Input::read_ahead() {
  if (stage_ != Stage::idle || end_ || ahead_.is_full()) return;
  chunk_.clear();
  chunk_.prepare(ahead_.size() + ahead_.next_read_size());
  if (!ahead_.empty()) chunk_.append(ahead_.bytes());
  start(Stage::ahead, chunk_.prepare(ahead_.next_read_size()));
}

std::size_t Input::take_ahead(std::span<std::byte> into) {
  WakeList woken;
  desc_->notify({.watch = true}, woken);  // There is room again.
  return ahead_.take(into);
}

Result<std::size_t> Input::read(std::span<std::byte> into) {
  for (Status status;;) {
    if (direct_count_ != 0) return std::exchange(direct_count_, 0);
    if (!ahead_.empty()) return take_ahead(into);
    if (end_) return *end_ ? Result<std::size_t>(0) : fail(end_->error());
    if (!status) return fail(status.error());
    if (stage_ == Stage::idle) {
      start(Stage::direct, into);
      if (stage_ != Stage::idle) continue;
      WakeList woken;
      if (end_) desc_->notify({.watch = true}, woken);
    } else if (status = desc_->wait(Lane::read); !status) {
      cancel_read();
    }
  }
}

bool Input::poll_readable() {
  if (is_readable() || stage_ == Stage::direct) return is_readable();
  read_ahead();
  cancel_read();  // That also brings in what has come since the last poll.
  return is_readable();
}

Result<> Input::watch_input() {
  while (!is_readable() && stage_ == Stage::idle) read_ahead();
  WakeList woken;
  if (is_readable()) desc_->notify({.watch = true}, woken);
  return is_readable() ? Result<>() : fail(Errc::would_block);
}

Result<> Input::wait_for_end() {
  return desc_->retry(Lane::watch, [this]() -> Result<> {
    while (stage_ == Stage::idle && !end_ && !ahead_.is_full()) read_ahead();
    WakeList woken;
    if (is_readable()) desc_->notify({.read = true}, woken);
    return end_ ? Result<>() : fail(Errc::would_block);
  });
}

Id Output::open() {
  Id writer = 0;
  const Id reader = wasi_cli_stdin_stream_u8_new(&writer);
  stream_ = WriteEnd(writer);
  return reader;
}

Result<std::size_t> Output::write(Bytes bytes) {
  for (Status status;;) {
    if (written_ != 0) return std::exchange(written_, 0);
    if (!stream_ || was_dropped_) return fail(Errc::broken_pipe);
    if (!status) return fail(status.error());
    if (!std::exchange(is_writing_, true)) {
      const Code code = wasi_cli_stdin_stream_u8_write(
          stream_.get(), reinterpret_cast<const std::uint8_t*>(bytes.data()), std::min(bytes.size(), largest_transfer));
      if (is_blocked(code)) {
        watch(stream_.get());
      } else {
        finish(code);
      }
    } else if (status = desc_.wait(Lane::write); !status) {
      cancel_write();
    }
  }
}

void Output::finish(Code code) {
  is_writing_ = false;
  was_dropped_ = is_dropped(code);
  written_ = count_of(code);
}

void Output::on_event(Code code, WakeList& woken) {
  finish(code);
  desc_.notify({.write = true}, woken);
}

void Output::cancel_write() {
  unwatch();
  WakeList woken;
  if (is_writing_) on_event(wasi_cli_stdin_stream_u8_cancel_write(stream_.get()), woken);
}

void Output::close() {
  cancel_write();
  stream_.reset();
}

}  // namespace polder::wasi
