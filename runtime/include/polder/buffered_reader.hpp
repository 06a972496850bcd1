#pragma once

#include <cstddef>
#include <optional>
#include <polder/stream.hpp>
#include <string_view>
#include <vector>

namespace polder {

/// Reads a stream through a buffer, which starts small, grows with need, and shrinks when the stream is quiet. A failed
/// call consumes nothing, so it can be repeated after a timeout. One fiber at a time may use it. Views that it returns
/// hold until its next read.
class BufferedReader {
 public:
  static constexpr std::size_t default_line_limit = std::size_t{64} * 1024;

  explicit BufferedReader(Stream& source, std::size_t line_limit = default_line_limit)
      : source_(&source), line_limit_(line_limit) {}

  /// The next line without its LF or CRLF, or nothing at the end of the stream. A last line needs no
  /// ending. Fails with `too_large` for a line longer than the limit.
  [[nodiscard]] Result<std::optional<std::string_view>> read_line();

  /// As `Stream::read`, starting with what is buffered.
  [[nodiscard]] Result<std::size_t> read(std::span<std::byte> into);

  /// The next `count` bytes. Fails with `unexpected_end`. The buffer grows as they arrive.
  [[nodiscard]] Result<Bytes> read_exactly(std::size_t count);

  /// For parsers: adds one read to `buffered()` and returns its size, which is zero at the end of the
  /// stream. The caller bounds how much it leaves unconsumed.
  [[nodiscard]] Result<std::size_t> fill();
  /// As `fill`, but fails with `would_block` if nothing has arrived. A stream with no `wait_readable` gets a
  /// millisecond to show that.
  [[nodiscard]] Result<std::size_t> try_fill();

  [[nodiscard]] Bytes buffered() const { return Bytes(buffer_).subspan(start_, end_ - start_); }
  /// Drops up to `count` buffered bytes.
  void consume(std::size_t count);
  /// Gives back the buffer if it is empty and has grown past `size`, for a stream that is about to idle.
  void trim(std::size_t size);

 private:
  Stream* source_;
  std::size_t line_limit_;
  std::vector<std::byte> buffer_;
  std::size_t start_ = 0;
  std::size_t end_ = 0;
};

}  // namespace polder
