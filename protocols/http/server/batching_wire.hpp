#pragma once

#include <optional>
#include <polder/byte_buffer.hpp>

#include "http/message/output.hpp"
#include "http/server/wire.hpp"

namespace polder::http::detail {

/// A wire that frames the body by itself. It gathers a response's small writes, so that one which fails early can
/// still be taken back.
class BatchingWire : public Wire {
 public:
  Result<> write(Bytes bytes) final {
    if (failure_ || pending_.size() + bytes.size() >= Output::usual_batch_size)
      return after_flush([&] { return send(bytes); });
    pending_.append(bytes);
    return {};
  }

  Result<> flush() final {
    if (failure_) return fail(*failure_);
    if (!is_committed()) POLDER_TRY(commit());
    if (pending_.empty()) return {};
    Bytes rest = pending_.bytes();
    Result<> sent = send(rest);
    pending_.consume(pending_.size() - rest.size());  // So a flush that was cancelled can be repeated.
    return sent;
  }

  void retract() final { pending_.clear(); }
  void set_write_timeout(Duration timeout) final { write_timeout_ = timeout; }

 protected:
  /// Sends the head.
  virtual Result<> commit() = 0;
  /// Leaves in `bytes` what it has not sent.
  virtual Result<> send(Bytes& bytes) = 0;

  template <class Send>
  Result<> after_flush(Send send_more) {
    Result<> sent = flush();
    if (sent) sent = send_more();
    if (!sent) failure_ = sent.error();  // Some of it may be missing, so nothing may follow.
    return sent;
  }

  [[nodiscard]] Bytes pending() const { return pending_.bytes(); }
  [[nodiscard]] Duration write_timeout() const { return write_timeout_; }

 private:
  ByteBuffer pending_;
  std::optional<Error> failure_;
  Duration write_timeout_;
};

}  // namespace polder::http::detail
