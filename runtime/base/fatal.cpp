#include "runtime/base/fatal.hpp"

#include <cstdio>
#include <cstdlib>
#include <polder/allocating.hpp>
#include <string>

namespace polder::detail {

void print_diagnostic(std::string_view message) {
  std::fprintf(stderr, "polder: %.*s\n", static_cast<int>(message.size()), message.data());
  std::fflush(stderr);
}

void print_diagnostic(const Error& error) {
  const auto message = allocating([&] { return Result<std::string>(error.message()); });
  print_diagnostic(message ? *message : std::string_view("out of memory"));
}

void die(std::string_view message) {
  print_diagnostic(message);
  std::abort();
}

}  // namespace polder::detail
