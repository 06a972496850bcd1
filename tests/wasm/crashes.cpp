// Built with -g. The tests look for the comments' lines in each backtrace.
#include <cstdlib>
#include <polder/polder.hpp>
#include <string>
#include <thread>
#include <vector>

namespace {

std::string how;
volatile int zero = 0;

// NOLINTBEGIN(performance-no-int-to-ptr)
[[gnu::always_inline]] inline int misbehave() {
  if (how == "trap") __builtin_trap();                                // trap
  if (how == "abort") std::abort();                                   // abort
  if (how == "divide") return 100 / zero;                             // divide
  if (how == "wild") *reinterpret_cast<volatile int*>(zero - 8) = 1;  // wild
  if (how == "null") *reinterpret_cast<volatile int*>(zero + 8) = 1;  // null
  return how == "throw" ? std::vector<int>(1).at(how.size()) : 0;     // throw
}
// NOLINTEND(performance-no-int-to-ptr)

// NOLINTNEXTLINE(bugprone-exception-escape)
[[gnu::noinline]] void park_and_misbehave() noexcept {
  std::this_thread::sleep_for(std::chrono::milliseconds(1));
  static_cast<void>(polder::yield());
  zero = misbehave();  // caller
}

}  // namespace

int main(int argc, char** argv) {
  how = argc > 1 ? argv[1] : "";
#ifdef IN_A_THREAD
  std::thread(park_and_misbehave).join();
#else
  return polder::run([] { return polder::spawn([] { park_and_misbehave(); }, {.name = "culprit"})->join(); });
#endif
}
