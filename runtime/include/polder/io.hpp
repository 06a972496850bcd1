// What streams, files and HTTP bodies have in common, and the calls that work on any of them.
#pragma once

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <polder/allocating.hpp>
#include <span>
#include <string_view>
#include <vector>

namespace polder {

class Stream;

using Bytes = std::span<const std::byte>;

[[nodiscard]] inline Bytes as_bytes(std::string_view text) { return std::as_bytes(std::span(text)); }

[[nodiscard]] inline std::string_view as_text(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

/// Its `read` fills the start of a buffer and returns the count, which is zero at the end. `Stream`, `File`,
/// `BufferedReader`, `http::Request` and `http::Reply` are readers.
template <class T>
concept Reader = requires(T& reader, std::span<std::byte> into) {
  { reader.read(into) } -> std::same_as<Result<std::size_t>>;
};

/// Its `write_all` takes all the bytes, or fails and sets `Error::transferred`. `Stream` and `File` are writers.
template <class T>
concept Writer = requires(T& writer, Bytes bytes) {
  { writer.write_all(bytes) } -> std::same_as<Result<>>;
};

/// These make a `Reader` or a `Writer` of a function.
template <class Function>
struct FunctionReader {
  Function read;
};
template <class Function>
FunctionReader(Function) -> FunctionReader<Function>;

template <class Function>
struct FunctionWriter {
  Function write_all;
};
template <class Function>
FunctionWriter(Function) -> FunctionWriter<Function>;

/// Fills `into`, or fails with `unexpected_end`. `Error::transferred` says how much it holds.
template <Reader From>
[[nodiscard]] Result<> read_exactly(From&& from, std::span<std::byte> into) {
  for (std::size_t total = 0; total < into.size();) {
    const Result<std::size_t> count = from.read(into.subspan(total));
    if (!count) return fail(count.error().after(total));
    if (*count == 0) return fail(Error(Errc::unexpected_end).during("read").after(total));
    total += *count;
  }
  return {};
}

namespace detail {

inline constexpr std::size_t largest_copy_buffer = std::size_t{64} * 1024;

// Most copies are quiet most of the time, so the buffer starts small and grows only when a read fills it.
template <class From, class To>
Result<std::uint64_t> copy_through_buffer(From& from, To& to, std::size_t size = 2048) {
  std::vector<std::byte> buffer;
  for (std::uint64_t total = 0;;) {
    // Without the memory to grow, it goes on as it is.
    if (!allocating([&] { buffer.resize(size); }) && buffer.empty()) return fail(Errc::out_of_memory);
    const Result<std::size_t> count = from.read(buffer);
    if (!count) return fail(count.error().after(total));
    if (*count == 0) return total;
    if (const Result<> written = to.write_all(Bytes(buffer).first(*count)); !written)
      return fail(written.error().after(total + written.error().transferred()));
    total += *count;
    if (*count == size) size = std::min(4 * size, largest_copy_buffer);
  }
}

Result<std::uint64_t> copy_between_streams(Stream& from, Stream& to);

}  // namespace detail

/// Copies until `from` ends, and returns the count. Closes nothing. `Error::transferred` says how much of a failed copy
/// was written. On Linux, bulk between sockets and pipes stays in the kernel.
template <Reader From, Writer To>
[[nodiscard]] Result<std::uint64_t> copy(From&& from, To&& to) {
  if constexpr (std::is_convertible_v<From&, Stream&> && std::is_convertible_v<To&, Stream&>) {
    return detail::copy_between_streams(from, to);
  } else {
    return detail::copy_through_buffer(from, to);
  }
}

}  // namespace polder
