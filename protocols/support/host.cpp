#include "support/host.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>
#include <polder/capabilities.hpp>
#include <polder/inspect.hpp>

#include "support/text.hpp"

#ifdef _WIN32
#include <windows.h>
// It needs the one above.
#include <bcrypt.h>

#include <filesystem>
#else
#include <dirent.h>
#include <unistd.h>

#include <memory>
#endif

#ifdef __APPLE__
#include <sys/random.h>
#elif defined(_M_X64)
#include <intrin.h>
#elif defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#endif

namespace polder::support {

bool delays_small_writes() { return !supports(Capability::no_delay) && !is_simulated(); }

void expect_blocks_of([[maybe_unused]] std::size_t size) {
#ifdef __GLIBC__
  // As mallopt(3) says, freeing a mapped block of up to 32 MiB has it keep twice that much free memory from then on.
  // Unlike a call of `mallopt`, that leaves a program's own settings in force.
  static constinit std::atomic<std::size_t> largest = std::size_t{128} * 1024;
  constexpr std::size_t most = std::size_t{16} * 1024 * 1024;
  if (size <= largest.load(std::memory_order_relaxed)) return;
  largest.store(size >= most / 8 ? SIZE_MAX : 2 * size, std::memory_order_relaxed);
  void* volatile block = std::malloc(8 * std::min(size, most / 8));  // NOLINT(*-no-malloc)
  std::free(block);                                                  // NOLINT(*-no-malloc)
#endif
}

bool has_aes_instructions() {
#ifdef __APPLE__
  return true;
#elif defined(_M_X64)
  std::array<int, 4> registers{};
  __cpuid(registers.data(), 1);
  constexpr unsigned aes_and_pclmul = 1U << 25U | 1U << 1U;
  return (static_cast<unsigned>(registers[2]) & aes_and_pclmul) == aes_and_pclmul;
#elif defined(__x86_64__)
  // `__builtin_cpu_supports` needs a part of the compiler's library that zig's lacks.
  unsigned unused = 0;
  unsigned features = 0;
  __get_cpuid(1, &unused, &unused, &features, &unused);
  return (features & bit_AES) != 0 && (features & bit_PCLMUL) != 0;
#elif defined(__aarch64__) && defined(__linux__)
  return (getauxval(AT_HWCAP) & (HWCAP_AES | HWCAP_PMULL)) == (HWCAP_AES | HWCAP_PMULL);
#else
  return false;
#endif
}

#ifdef _WIN32

bool fill_with_entropy(std::span<std::byte> into) {
  return BCryptGenRandom(nullptr, reinterpret_cast<PUCHAR>(into.data()), static_cast<ULONG>(into.size()),
                         BCRYPT_USE_SYSTEM_PREFERRED_RNG) == 0;
}

std::vector<std::string> paths_in_folders(std::string_view folders) {
  std::vector<std::string> paths;
  while (!folders.empty()) {
    const std::string_view folder = take_until(folders, ';');
    std::error_code error;
    std::filesystem::directory_iterator each(std::u8string(folder.begin(), folder.end()), error);
    for (; !error && each != end(each); each.increment(error)) {
      const std::u8string path = each->path().u8string();
      paths.emplace_back(path.begin(), path.end());
    }
  }
  return paths;
}

#else

bool fill_with_entropy(std::span<std::byte> into) {
  constexpr std::size_t most_per_call = 256;
  for (std::size_t start = 0; start < into.size(); start += most_per_call) {
    if (getentropy(&into[start], std::min(most_per_call, into.size() - start)) != 0) return false;
  }
  return true;
}

std::vector<std::string> paths_in_folders(std::string_view folders) {
  std::vector<std::string> paths;
  while (!folders.empty()) {
    const std::string folder(take_until(folders, ':'));
    const std::unique_ptr<DIR, int (*)(DIR*)> listing(opendir(folder.c_str()), closedir);
    while (const dirent* entry = listing ? readdir(listing.get()) : nullptr) {
      if (entry->d_type != DT_FIFO) paths.push_back(folder + "/" + entry->d_name);  // Opening one would wait.
    }
  }
  return paths;
}

#endif

}  // namespace polder::support
