// `polder::copy` to a `Response`. That of `<polder/io.hpp>` takes a `Request` or a `Reply` to any `Writer`.
#pragma once

#include <concepts>
#include <polder/file.hpp>
#include <polder/http/client.hpp>
#include <polder/http/handler.hpp>

namespace polder {

/// Streams any reader into a response until it ends, and returns the count. Whatever has been written goes out before
/// each wait for a `Reply` or a `Stream`.
template <Reader From>
[[nodiscard]] Result<std::uint64_t> copy(From&& from, http::Response& to) {
  // A request flushes by itself, and a file never keeps anybody waiting.
  const auto read = [&](std::span<std::byte> into) -> Result<std::size_t> {
    if constexpr (std::same_as<std::remove_reference_t<From>, http::Reply>) {
      if (!from.has_input()) POLDER_TRY(to.flush());
    } else if constexpr (std::derived_from<std::remove_reference_t<From>, Stream>) {
      if (!from.wait_readable(Time()).value_or(false)) POLDER_TRY(to.flush());
    }
    return from.read(into);
  };
  const auto write = [&to](Bytes piece) -> Result<> {
    if (const Result<> written = to.write(piece); !written) return fail(written.error().after(0));
    return {};
  };
  return copy(FunctionReader{read}, FunctionWriter{write});
}

namespace http {

using polder::copy;

template <class From>
concept Body = std::same_as<From, Request> || std::same_as<From, Reply>;

}  // namespace http

}  // namespace polder
