// Reading and writing streams as strings, for tests.
#pragma once

#include <memory>
#include <polder/stream.hpp>
#include <polder/testing/gtest.hpp>
#include <string>
#include <utility>

namespace polder::testing {

using StreamPair = std::pair<std::unique_ptr<Stream>, std::unique_ptr<Stream>>;

/// One read.
[[nodiscard]] inline Result<std::string> read_some(Stream& stream, std::size_t at_most = 4096) {
  std::string text(at_most, '\0');
  POLDER_TRY_ASSIGN(const std::size_t count, stream.read(std::as_writable_bytes(std::span(text))));
  text.resize(count);
  return text;
}

inline std::string read_text(Stream& stream, std::size_t size,
                             std::source_location where = std::source_location::current()) {
  std::string text(size, '\0');
  must(stream.read_exactly(std::as_writable_bytes(std::span(text))), where);
  return text;
}

inline std::string read_to_end(Stream& stream, std::size_t step = 65536,
                               std::source_location where = std::source_location::current()) {
  for (std::string whole;;) {
    const std::string piece = must(read_some(stream, step), where);
    if (piece.empty()) return whole;
    whole += piece;
  }
}

[[nodiscard]] inline Result<> write_and_end(Stream& stream, std::string_view text) {
  POLDER_TRY(stream.write_all(text));
  return stream.close_write();
}

/// Writes until that fails.
[[nodiscard]] inline Result<> write_forever(Stream& stream) {
  const std::string block = pattern(65536);
  for (;;) POLDER_TRY(stream.write_all(block));
}

/// Writes to a peer that does not read until a write times out, and returns all that went out.
inline std::string write_until_stuck(Stream& stream) {
  const std::string block = pattern(300'007);
  for (std::string sent;; sent += block) {
    stream.set_write_deadline(std::chrono::milliseconds(50));
    const Result<> written = stream.write_all(block);
    if (written) continue;
    EXPECT_TRUE(fails_with(written, Errc::timed_out));
    stream.set_write_deadline(Deadline::never());
    return sent + block.substr(0, static_cast<std::size_t>(written.error().transferred()));
  }
}

}  // namespace polder::testing
