#include "runtime/fatal.hpp"

#include <cstdio>
#include <cstdlib>

namespace polder::detail {

void print_diagnostic(std::string_view message) {
  std::fprintf(stderr, "polder: %.*s\n", static_cast<int>(message.size()), message.data());
  std::fflush(stderr);
}

void die(std::string_view message) {
  print_diagnostic(message);
  std::abort();
}

}  // namespace polder::detail
