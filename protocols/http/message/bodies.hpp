#pragma once

#include <functional>
#include <polder/allocating.hpp>
#include <polder/io.hpp>

namespace polder::http::detail {

using Source = std::function<Result<std::size_t>(std::span<std::byte>)>;

/// Hears of each `size` before a body grows to it, and of the `goal` that it will not pass.
using MakeRoom = std::function<Result<>(std::size_t size, std::size_t goal)>;

/// Collects what `read` gives, until its end or `most` bytes.
[[nodiscard]] Result<std::string> collect(const Source& read, std::optional<std::uint64_t> expected, std::size_t most,
                                          const MakeRoom& make_room = {});

/// Gives what `collect_up_to(most)` does. Fails with `too_large` past `limit`, and at once if `expected` is past it.
template <class Collect>
Result<std::string> collect_whole(std::optional<std::uint64_t> expected, std::size_t limit, Collect collect_up_to) {
  if (expected.value_or(0) <= limit) {
    Result<std::string> body = collect_up_to(std::max(limit, limit + 1));  // One more shows an excess.
    if (!body || body->size() <= limit) return body;
  }
  return allocating([limit]() -> Result<std::string> {
    return fail(Errc::too_large, "the body is larger than " + std::to_string(limit) + " bytes");
  });
}

}  // namespace polder::http::detail
