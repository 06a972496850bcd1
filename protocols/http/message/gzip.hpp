// gzip, through zlib.
#pragma once

#include <optional>

#include "http/message/bodies.hpp"

struct z_stream_s;

namespace polder::http::detail {

class GzipEncoder {
 public:
  enum class Step : std::uint8_t { more, flush, finish };

  static Result<GzipEncoder> make(int level, std::optional<std::uint64_t> size);

  /// Passes to `sink` whatever is ready after taking `bytes`.
  [[nodiscard]] Result<> encode(Bytes bytes, Step step, const std::function<Result<>(Bytes)>& sink);

 private:
  std::shared_ptr<z_stream_s> stream_;
  std::vector<std::byte> output_;
  std::size_t work_ = 0;  // Bytes since the last yield.
};

class GzipDecoder {
 public:
  static Result<GzipDecoder> make();

  /// Zero means the end. A failure of `source` loses nothing.
  [[nodiscard]] Result<std::size_t> read(std::span<std::byte> into, const Source& source);

 private:
  std::shared_ptr<z_stream_s> stream_;
  std::vector<std::byte> input_;
  bool is_inside_member_ = false;
  std::size_t work_ = 0;          // Bytes in and out since the last yield.
  std::size_t excess_input_ = 0;  // That no output has paid for.
};

}  // namespace polder::http::detail
