#pragma once

#include <atomic>
#include <functional>

#include "http/http1/message_reader.hpp"
#include "http/message/dates.hpp"
#include "http/message/output.hpp"
#include "http/server/wire.hpp"
#include "support/host.hpp"

namespace polder::http::detail {

/// The exchanges of one HTTP/1 connection, one after another.
class Http1Wire final : public Wire {
 public:
  /// To keep a connection, the server reads and drops up to this much of a body that its handler left.
  static constexpr std::uint64_t most_skipped = std::uint64_t{256} * 1024;

  /// `can_go_on` says, as each head is written, whether the server would take another request after it.
  Http1Wire(Stream& stream, MessageReader& reader, Duration write_timeout, std::function<bool()> can_go_on)
      : stream_(stream), reader_(reader), output_(stream, write_timeout), can_go_on_(std::move(can_go_on)) {}
  ~Http1Wire() override { cut(); }

  [[nodiscard]] Result<> read_request();
  /// After a whole exchange: whether the connection can carry another, and then making ready for that.
  [[nodiscard]] bool keeps_alive() const { return keeps_alive_ && stage_ == Stage::ended; }
  void reset();
  [[nodiscard]] bool has_switched() const { return stage_ == Stage::switched; }

  /// Before the connection ends, since earlier answers may still be held.
  void send_held() { output_.send_held(); }

  Head& head() override { return head_; }
  [[nodiscard]] std::optional<std::uint64_t> body_size() const override { return head_.body_size; }
  [[nodiscard]] const Headers& trailers() const override { return reader_.trailers; }
  Result<std::size_t> read(std::span<std::byte> into) override;
  bool has_input() override { return reader_.has_input(); }
  Result<> wait_for_input() override;
  Result<> wait_until_gone(Mutex& output_turn) override;
  Trigger when_gone() override { return has_switched() ? Trigger() : stream_.when_readable(); }

  void set_write_timeout(Duration timeout) override { output_.set_timeout(timeout); }
  Result<> send_interim(unsigned status, const Headers& headers) override;
  Result<> begin(ResponseHead head) override;
  Result<> write(Bytes bytes) override {
    return stage_ == Stage::chunked ? output_.write_chunk(bytes) : output_.write(bytes);
  }
  Result<> write_file(File& file, std::uint64_t offset, std::uint64_t length) override;
  Result<> flush() override { return support::delays_small_writes() ? output_.hold() : output_.flush(); }
  Result<> end(Headers& trailers) override;
  [[nodiscard]] bool is_committed() const override { return output_.is_committed(); }
  void retract() override;
  void cut() override;
  bool is_broken() override { return output_.has_failed(); }
  Result<std::unique_ptr<Stream>> switch_protocol(const Headers& headers) override;

 private:
  enum class Stage : std::uint8_t { blank, sized, chunked, until_close, bodiless, switched, ended, cut };

  void settle_connection_field(Headers& headers) const;
  Result<> chunk_after_all();
  Result<> send_something();

  Stream& stream_;
  MessageReader& reader_;
  Output output_;
  std::function<bool()> can_go_on_;
  Head head_;
  DateCache date_;

  std::atomic<Stage> stage_ = Stage::blank;
  std::atomic<bool> can_skip_rest_ = true;  // The reading fiber's word to the writing one.
  bool has_sent_zero_ = false;
  bool keeps_alive_ = false;
  std::size_t framing_start_ = 0;  // Of the head's last field, in the pending output.
  std::size_t body_start_ = 0;
};

}  // namespace polder::http::detail
