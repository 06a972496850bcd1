// Between C++'s types and the values that a page gives and takes.
#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <optional>
#include <polder/stream.hpp>
#include <string>
#include <utility>
#include <variant>
#include <vector>

namespace polder::detail {

using PageValue = std::variant<std::monostate, bool, double, std::int64_t, std::string, std::vector<std::byte>>;

template <class T>
inline constexpr bool is_optional = false;
template <class T>
inline constexpr bool is_optional<std::optional<T>> = true;

template <class T>
PageValue to_page(T value) {
  if constexpr (is_optional<T>) {
    return value ? to_page(*std::move(value)) : PageValue();
  } else if constexpr (std::is_arithmetic_v<T> && !std::is_same_v<T, bool> && !std::is_same_v<T, std::int64_t>) {
    static_assert(!std::is_same_v<T, std::uint64_t> || sizeof(void*) == 8, "a page takes 64 bits as std::int64_t");
    return static_cast<double>(value);
  } else if constexpr (std::is_convertible_v<T, std::string_view>) {
    return std::string(std::move(value));
  } else if constexpr (std::is_convertible_v<T, Bytes> && !std::is_same_v<T, std::vector<std::byte>>) {
    return std::vector<std::byte>(value.begin(), value.end());
  } else {
    return value;
  }
}

template <class Integer>
Result<Integer> integer_from_page(const PageValue& value) {
  const double* number = std::get_if<double>(&value);
  const bool is_exact = number && std::trunc(*number) == *number && std::abs(*number) < 0x1p53;
  const std::int64_t whole = is_exact ? static_cast<std::int64_t>(*number) : 0;
  const std::int64_t* exact = is_exact ? &whole : std::get_if<std::int64_t>(&value);
  if (exact && std::in_range<Integer>(*exact)) return static_cast<Integer>(*exact);
  return fail(Errc::invalid_argument, "it must be a whole number from " +
                                          std::to_string(std::numeric_limits<Integer>::min()) + " to " +
                                          std::to_string(std::numeric_limits<Integer>::max()));
}

/// A view stays in `value`, and anything else is moved out of it.
template <class T>
Result<T> from_page(PageValue& value) {
  const auto take = [&]<class Held>(std::in_place_type_t<Held>, std::string_view refusal) -> Result<T> {
    Held* held = std::get_if<Held>(&value);
    if (!held) return fail(Errc::invalid_argument, refusal);
    if constexpr (std::is_same_v<T, Held>)
      return std::move(*held);
    else
      return static_cast<T>(*held);
  };
  if constexpr (std::is_void_v<T>) {
    return {};
  } else if constexpr (std::is_same_v<T, PageValue>) {
    return std::move(value);
  } else if constexpr (is_optional<T>) {
    if (value.index() == 0) return T();
    return from_page<typename T::value_type>(value);
  } else if constexpr (std::is_same_v<T, bool>) {
    return take(std::in_place_type<bool>, "it must be true or false");
  } else if constexpr (std::is_integral_v<T>) {
    return integer_from_page<T>(value);
  } else if constexpr (std::is_floating_point_v<T>) {
    return take(std::in_place_type<double>, "it must be a number");
  } else if constexpr (std::is_convertible_v<T, std::string_view>) {
    return take(std::in_place_type<std::string>, "it must be a string");
  } else {
    return take(std::in_place_type<std::vector<std::byte>>, "it must be bytes, such as a Uint8Array");
  }
}

/// Converts the arguments one by one, and then calls. One that is missing counts as `undefined`.
template <class... Parameters, class Function>
Result<PageValue> call_from_page(Function& function, std::vector<PageValue>& arguments, auto&&... done) {
  constexpr std::size_t index = sizeof...(done);
  if constexpr (index < sizeof...(Parameters)) {
    auto next = from_page<std::tuple_element_t<index, std::tuple<Parameters...>>>(arguments[index]);
    if (!next) return fail(next.error().during("argument " + std::to_string(index + 1)));
    return call_from_page<Parameters...>(function, arguments, std::move(done)..., *std::move(next));
  } else {
    auto result = invoke_to_result(function, std::move(done)...);
    if (!result) return fail(std::move(result).error());
    if constexpr (std::is_void_v<typename decltype(result)::value_type>) {
      return PageValue();
    } else {
      return to_page(*std::move(result));
    }
  }
}

Result<PageValue> call_page(std::vector<PageValue> name_and_arguments);

}  // namespace polder::detail
