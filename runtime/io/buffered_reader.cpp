#include <algorithm>
#include <cstring>
#include <polder/buffered_reader.hpp>
#include <polder/fiber.hpp>
#include <string>

namespace polder {

namespace {

constexpr std::size_t first_size = 1024;

// Up to here the buffer also grows when a read fills it, which saves system calls on a busy stream.
constexpr std::size_t streaming_size = std::size_t{64} * 1024;

// An empty buffer that has grown waits only so long for input, and then starts small again.
constexpr std::chrono::milliseconds longest_lull(20);

}  // namespace

Result<std::size_t> BufferedReader::fill() {
  const bool was_filled = end_ == buffer_.size();
  if (start_ != 0) {
    std::memmove(buffer_.data(), buffered().data(), buffered().size());
    end_ -= start_;
    start_ = 0;
  }
  if (was_filled && (end_ >= buffer_.size() / 2 || buffer_.size() < streaming_size)) {
    const std::size_t factor = buffer_.size() < streaming_size ? 4 : 2;
    POLDER_TRY(allocating([&] { buffer_.resize(std::max(first_size, buffer_.size() * factor)); }));
  }
  const auto read = [this] { return source_->read(std::span(buffer_).subspan(end_)); };
  const bool may_shrink = end_ == 0 && buffer_.size() > first_size;
  const Deadline lull = may_shrink ? Deadline(longest_lull) : Deadline::never();
  Result<std::size_t> count = may_shrink ? with_timeout(lull, read) : read();
  if (!count && count.error() == Errc::timed_out && lull.has_passed()) {
    trim(0);
    return fill();
  }
  end_ += count.value_or(0);
  return count;
}

Result<std::size_t> BufferedReader::try_fill() {
  const Result<bool> is_readable = source_->wait_readable(Time());
  if (is_readable) return *is_readable ? fill() : fail(Errc::would_block);
  if (is_readable.error() != Errc::not_supported) return fail(is_readable.error());
  const Deadline limit = std::chrono::milliseconds(1);
  Result<std::size_t> count = with_timeout(limit, [this] { return fill(); });
  if (!count && count.error() == Errc::timed_out && limit.has_passed()) return fail(Errc::would_block);
  return count;
}

void BufferedReader::consume(std::size_t count) { start_ += std::min(count, end_ - start_); }

void BufferedReader::trim(std::size_t size) {
  if (buffered().empty() && buffer_.size() > size) *this = BufferedReader(*source_, line_limit_);
}

Result<std::optional<std::string_view>> BufferedReader::read_line() {
  for (std::size_t searched = 0;;) {
    std::string_view line = as_text(buffered());
    const std::size_t newline = line.find('\n', searched);
    searched = line.size();
    line = line.substr(0, newline);
    if (line.ends_with('\r')) line.remove_suffix(1);
    if (line.size() > line_limit_) {
      return allocating([this]() -> Result<std::optional<std::string_view>> {
        return fail(Errc::too_large, "read_line: a line is longer than " + std::to_string(line_limit_) + " bytes");
      });
    }
    if (newline != std::string_view::npos) {
      consume(newline + 1);
      return line;
    }

    POLDER_TRY_ASSIGN(const std::size_t count, fill());
    if (count != 0) continue;
    if (searched == 0) return std::nullopt;
    line = as_text(buffered()).substr(0, line.size());  // `fill` may have moved it.
    consume(searched);
    return line;
  }
}

Result<std::size_t> BufferedReader::read(std::span<std::byte> into) {
  if (buffered().empty()) {
    if (into.empty() || into.size() >= std::max(first_size, buffer_.size())) return source_->read(into);
    POLDER_TRY(fill());
  }
  const Bytes part = buffered().first(std::min(into.size(), buffered().size()));
  std::copy_n(part.data(), part.size(), into.data());
  consume(part.size());
  return part.size();
}

Result<Bytes> BufferedReader::read_exactly(std::size_t count) {
  while (buffered().size() < count) {
    POLDER_TRY_ASSIGN(const std::size_t added, fill());
    if (added == 0) return fail(Error(Errc::unexpected_end).during("read"));
  }
  const Bytes bytes = buffered().first(count);
  consume(count);
  return bytes;
}

}  // namespace polder
