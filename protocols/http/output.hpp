#pragma once

#include <cstdint>
#include <optional>
#include <polder/stream.hpp>
#include <string>

namespace polder::http::detail {

/// Gathers a connection's small writes into one. A write fails once the peer has taken nothing for a
/// whole timeout. After a failure the message is broken, so every later write fails too.
class Output {
 public:
  /// What is gathered goes out once it is this large.
  static constexpr std::size_t batch_size = std::size_t{16} * 1024;

  Output(Stream& stream, Duration timeout) : stream_(stream), timeout_(timeout) {}

  /// What has not gone out yet. Append to it freely.
  [[nodiscard]] std::string& pending() { return pending_; }
  /// Goes up whenever bytes leave, after which they cannot be taken back.
  [[nodiscard]] std::uint64_t writes() const { return writes_; }
  [[nodiscard]] bool has_failed() const { return failure_.has_value(); }

  [[nodiscard]] Result<> write(Bytes bytes);
  /// Writes nothing for no bytes, since an empty chunk ends a body.
  [[nodiscard]] Result<> write_chunk(Bytes bytes);
  void end_chunks() { pending_ += "0\r\n\r\n"; }
  [[nodiscard]] Result<> write_file(File& file, std::uint64_t offset, std::uint64_t length);
  [[nodiscard]] Result<> flush() { return send_with({}); }

 private:
  Result<> send_with(Bytes tail);
  template <class Attempt>
  Result<> persist(Attempt attempt);

  Stream& stream_;
  Duration timeout_;
  std::string pending_;
  std::uint64_t writes_ = 0;
  std::optional<Error> failure_;
};

}  // namespace polder::http::detail
