// In wasi:http a body is a byte stream, and a future with its trailers or its failure. Whoever reads it says in another
// future how that went.
#pragma once

#include <memory>

#include "backends/waitables/byte_streams.hpp"
#include "backends/wasihttp/tasks.hpp"
#include "http/wasihttp/values.hpp"

namespace polder::http::detail {

// What the host has not read is still ours.
inline void release_unread(const http_result_void_error_code_t& /*outcome*/) {}
inline void release_unread(const http_result_option_own_fields_error_code_t& ending) {
  if (!ending.is_err && ending.val.ok.is_some) http_fields_drop_own(ending.val.ok.val);
}

// A future must be written before it is dropped, and the host may take its time to read it. So one that is still unread
// when its owner lets go looks after itself.
template <class Value, wasi::Id (*Make)(wasi::Id*), wasi::Code (*Write)(wasi::Id, const Value*), void (*Drop)(wasi::Id)>
class Promise final : public wasi::Waitable {
 public:
  struct LetGo {
    void operator()(Promise* promise) const { promise->let_go(); }
  };
  using Owner = std::unique_ptr<Promise, LetGo>;

  /// `otherwise` is its value if `keep` is never called.
  explicit Promise(const Value& otherwise) : value_(otherwise) { reader = Make(&writer_); }

  void keep(const Value& value) {
    if (std::exchange(is_kept_, true)) return;
    value_ = value;
    const wasi::Code code = Write(writer_, &value_);
    if (wasi::is_blocked(code)) return watch(writer_);
    finish(code);
  }

  Result<> wait_until_read() {
    const wasi::Status status = writer_ == 0 ? wasi::Status() : read_.wait({polder::detail::WaitKind::write});
    return status ? Result<>() : fail(status.error());
  }

  /// For the host.
  wasi::Id reader = 0;

 private:
  void let_go() {
    keep(Value(value_));
    is_owned_ = false;
    if (writer_ == 0) delete this;
  }

  void finish(wasi::Code code) {
    Drop(std::exchange(writer_, 0));
    if (!wasi::is_completed(code)) release_unread(value_);
  }

  void on_event(wasi::Code code, wasi::WakeList& woken) override {
    unwatch();
    finish(code);
    read_.set_locked(woken);  // There are no threads.
    if (!is_owned_) delete this;
  }

  wasi::Id writer_ = 0;
  Value value_;
  bool is_kept_ = false;
  bool is_owned_ = true;
  polder::detail::EventCore read_;
};

using TrailersPromise =
    Promise<http_result_option_own_fields_error_code_t, http_future_result_option_own_fields_error_code_new,
            http_future_result_option_own_fields_error_code_write,
            http_future_result_option_own_fields_error_code_drop_writable>;
using OutcomePromise =
    Promise<http_result_void_error_code_t, http_future_result_void_error_code_new,
            http_future_result_void_error_code_write, http_future_result_void_error_code_drop_writable>;

class IncomingBody final : public wasi::Input {
 public:
  using Parts = http_tuple2_stream_u8_future_result_option_own_fields_error_code_t;

  /// Takes the body of a request or a response, which is gone afterwards.
  template <class Message>
  static std::unique_ptr<IncomingBody> of(Message& message,
                                          void (*consume)(decltype(message.get()), wasi::Id, Parts*)) {
    OutcomePromise::Owner outcome(new OutcomePromise({}));
    Parts parts{};
    consume(message.release(), outcome->reader, &parts);
    return std::make_unique<IncomingBody>(parts, std::move(outcome));
  }

  IncomingBody(Parts parts, OutcomePromise::Owner outcome);
  ~IncomingBody() override { stop(); }

  /// Fails a read that waits.
  void cut() { waits_.begin_closing(); }

  Headers trailers;

 private:
  std::pair<wasi::Id, wasi::Code> read_result() override;
  void cancel_result_read() override;
  Result<> take_result() override;

  wasi::PollDesc waits_;
  OutcomePromise::Owner outcome_;
  wasi::Owned<wasi::Id, http_future_result_option_own_fields_error_code_drop_readable> result_;
  http_result_option_own_fields_error_code_t ending_{};
  wasi::Task::Hold asker_;
};

/// Unless `end` has succeeded, destroying it tells the receiver that the body has failed.
class OutgoingBody {
 public:
  /// A write fails if the host takes nothing for a whole `timeout`.
  OutgoingBody(bool has_contents, Duration timeout);
  OutgoingBody(const OutgoingBody&) = delete;
  OutgoingBody& operator=(const OutgoingBody&) = delete;
  ~OutgoingBody() = default;

  /// Leaves in `bytes` what the host has not taken.
  Result<> write(Bytes& bytes);
  Result<> end(const Headers& trailers);
  void cut();
  /// After one of those two.
  Result<> wait_until_taken();

  /// Whether the receiver has left, or has stopped reading.
  [[nodiscard]] bool is_broken() const { return output_.was_dropped_by_host() || has_stalled_; }

  // For making the message.
  http_option_stream_u8_t contents{};
  [[nodiscard]] wasi::Id trailers() const { return ending_->reader; }

 private:
  Duration timeout_;
  bool has_stalled_ = false;
  TrailersPromise::Owner ending_;
  wasi::PollDesc waits_;
  wasi::Output output_{waits_};
};

}  // namespace polder::http::detail
