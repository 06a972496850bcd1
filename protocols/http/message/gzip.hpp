// gzip and plain DEFLATE, through zlib.
#pragma once

#include <optional>

#include "http/message/bodies.hpp"

struct z_stream_s;

namespace polder::http::detail {

enum class Wrapping : std::uint8_t {
  gzip,
  none,  ///< As WebSocket has it: the data ends with a flush, less the four bytes that each flush ends in.
};

inline constexpr int widest_window = 15;

class GzipEncoder {
 public:
  enum class Step : std::uint8_t { more, flush, finish };

  static Result<GzipEncoder> make(int level, std::optional<std::uint64_t> size, Wrapping wrapping = Wrapping::gzip,
                                  int window_bits = widest_window);

  /// Passes to `sink` whatever is ready after taking `bytes`.
  [[nodiscard]] Result<> encode(Bytes bytes, Step step, const std::function<Result<>(Bytes)>& sink);

 private:
  std::shared_ptr<z_stream_s> stream_;
  std::vector<std::byte> output_;
  std::size_t work_ = 0;  // Bytes since the last yield.
};

class GzipDecoder {
 public:
  static Result<GzipDecoder> make(Wrapping wrapping = Wrapping::gzip);

  /// Zero means the end. A failure of `source` loses nothing.
  [[nodiscard]] Result<std::size_t> read(std::span<std::byte> into, const Source& source);

 private:
  std::shared_ptr<z_stream_s> stream_;
  std::vector<std::byte> input_;
  bool has_members_ = true;
  bool is_inside_member_ = false;
  std::size_t work_ = 0;          // Bytes in and out since the last yield.
  std::size_t excess_input_ = 0;  // That no output has paid for.
};

/// Gives nothing if the message would not get smaller.
[[nodiscard]] Result<std::optional<std::string>> compress_whole(std::string_view message, Wrapping wrapping,
                                                                int window_bits = widest_window);

/// Fails with `too_large` past `limit`. It ignores cancellation.
[[nodiscard]] Result<std::string> decompress_whole(std::string_view message, Wrapping wrapping, std::size_t limit);

}  // namespace polder::http::detail
