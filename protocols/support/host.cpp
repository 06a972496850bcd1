#include "support/host.hpp"

#include <algorithm>
#include <array>

#ifdef _WIN32
#include <windows.h>
// These two need the one above.
#include <bcrypt.h>
#include <wincrypt.h>
#elifdef __APPLE__
#include <sys/random.h>
#else
#include <unistd.h>
#endif

namespace polder::support {

#ifdef _WIN32

bool fill_with_entropy(std::span<std::byte> into) {
  return BCryptGenRandom(nullptr, reinterpret_cast<PUCHAR>(into.data()), static_cast<ULONG>(into.size()),
                         BCRYPT_USE_SYSTEM_PREFERRED_RNG) == 0;
}

std::span<const std::string_view> root_bundle_paths() { return {}; }

std::vector<std::string> roots_in_store() {
  std::vector<std::string> roots;
  HCERTSTORE store = CertOpenSystemStoreW(0, L"ROOT");
  if (!store) return roots;
  for (PCCERT_CONTEXT each = nullptr; (each = CertEnumCertificatesInStore(store, each)) != nullptr;) {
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
      "/etc/ssl/certs/ca-certificates.crt",      // Debian, Ubuntu, Arch, Alpine
      "/etc/pki/tls/certs/ca-bundle.crt",        // Fedora, RHEL
      "/etc/ssl/ca-bundle.pem",                  // openSUSE
      "/etc/ssl/cert.pem",                       // macOS, FreeBSD
      "/usr/local/share/certs/ca-root-nss.crt",  // FreeBSD's port
  });
  return paths;
}

std::vector<std::string> roots_in_store() { return {}; }

#endif

}  // namespace polder::support
