// `Error`, `Errc`, `Address` and `FiberInfo` print with `<<`, and with `std::format` where the standard library has it.
// With `<polder/http.hpp>`, so do `http::Url` and `http::Version`. A format's width and alignment work as for a string.
#pragma once

#include <iosfwd>
#include <polder/address.hpp>
#include <polder/inspect.hpp>
#include <string>
#include <version>
#if __has_include(<format>)
#include <format>
#endif

namespace polder {

/// Says how a type prints.
template <class T>
struct Printer;

template <class T>
concept Printable = requires(const T& value) { Printer<T>::text(value); };

template <class T>
  requires std::same_as<T, Error> || std::same_as<T, Errc>
struct Printer<T> {
  static std::string text(const T& value) { return Error(value).message(); }
};

template <class T>
  requires std::same_as<T, Address> || std::same_as<T, FiberInfo>
struct Printer<T> {
  static std::string text(const T& value) { return value.to_string(); }
};

template <class Traits, Printable T>
std::basic_ostream<char, Traits>& operator<<(std::basic_ostream<char, Traits>& out, const T& value) {
  return out << Printer<T>::text(value);
}

}  // namespace polder

#ifdef __cpp_lib_format
template <polder::Printable T>
struct std::formatter<T> : std::formatter<std::string_view> {  // NOLINT(bugprone-std-namespace-modification)
  auto format(const T& value, auto& context) const {
    return std::formatter<std::string_view>::format(polder::Printer<T>::text(value), context);
  }
};
#endif
