#include "support/host.hpp"

#include <algorithm>
#include <array>

#include "support/text.hpp"

#ifdef _WIN32
#include <windows.h>
// These two need the one above.
#include <bcrypt.h>
#include <wincrypt.h>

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

namespace {

// Windows limits some roots to other uses, such as signing code.
bool is_for_servers(PCCERT_CONTEXT root) {
  DWORD size = 0;
  if (!CertGetEnhancedKeyUsage(root, 0, nullptr, &size)) return false;
  std::vector<CERT_ENHKEY_USAGE> room(size / sizeof(CERT_ENHKEY_USAGE) + 1);
  if (!CertGetEnhancedKeyUsage(root, 0, room.data(), &size)) return false;
  if (room[0].cUsageIdentifier == 0) return GetLastError() == static_cast<DWORD>(CRYPT_E_NOT_FOUND);  // No limit.
  return std::ranges::any_of(std::span(room[0].rgpszUsageIdentifier, room[0].cUsageIdentifier),
                             [](std::string_view use) { return use == szOID_PKIX_KP_SERVER_AUTH; });
}

}  // namespace

bool fill_with_entropy(std::span<std::byte> into) {
  return BCryptGenRandom(nullptr, reinterpret_cast<PUCHAR>(into.data()), static_cast<ULONG>(into.size()),
                         BCRYPT_USE_SYSTEM_PREFERRED_RNG) == 0;
}

std::span<const std::string_view> root_bundle_paths() { return {}; }

std::string_view root_folders() { return {}; }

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

std::vector<std::string> roots_in_store() {
  std::vector<std::string> roots;
  HCERTSTORE store = CertOpenSystemStoreW(0, L"ROOT");
  if (!store) return roots;
  for (PCCERT_CONTEXT each = nullptr; (each = CertEnumCertificatesInStore(store, each)) != nullptr;) {
    if (is_for_servers(each))
      roots.emplace_back(reinterpret_cast<const char*>(each->pbCertEncoded), each->cbCertEncoded);
  }
  CertCloseStore(store, 0);
  return roots;
}

#else

bool fill_with_entropy(std::span<std::byte> into) {
  constexpr std::size_t most_per_call = 256;
  for (std::size_t start = 0; start < into.size(); start += most_per_call) {
    if (getentropy(&into[start], std::min(most_per_call, into.size() - start)) != 0) return false;
  }
  return true;
}

std::span<const std::string_view> root_bundle_paths() {
  static constexpr auto paths = std::to_array<std::string_view>({
      "/etc/ssl/certs/ca-certificates.crt",                 // Debian, Ubuntu, Arch, Alpine
      "/etc/pki/tls/certs/ca-bundle.crt",                   // Fedora, RHEL
      "/etc/ssl/ca-bundle.pem",                             // openSUSE
      "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",  // Fedora, RHEL
      "/etc/ssl/cert.pem",                                  // macOS, FreeBSD
      "/usr/local/share/certs/ca-root-nss.crt",             // FreeBSD's port
  });
  return paths;
}

std::string_view root_folders() { return "/etc/ssl/certs:/etc/pki/tls/certs"; }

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

std::vector<std::string> roots_in_store() { return {}; }

#endif

}  // namespace polder::support
