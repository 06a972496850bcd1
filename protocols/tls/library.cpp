#include "tls/library.hpp"

#include <mbedtls/error.h>
#include <mbedtls/platform_util.h>
#include <mbedtls/threading.h>
#include <psa/crypto.h>

#include <array>
#include <chrono>
#include <ctime>
#include <mutex>

#include "support/host.hpp"

#if !defined(__wasm__) && !defined(MBEDTLS_THREADING_C)
#error "Fibers run on several threads, so Mbed TLS must be built with MBEDTLS_THREADING_C."
#endif

namespace polder::tls::detail {

namespace {

#ifdef MBEDTLS_THREADING_ALT
// Mbed TLS never parks, since its callbacks here only move bytes in memory. So these may be thread mutexes.
void install_mutexes() {
  using Slot = mbedtls_threading_mutex_t;
  const auto create = [](Slot* slot) { slot->mutex = new std::mutex; };
  const auto destroy = [](Slot* slot) { delete static_cast<std::mutex*>(std::exchange(slot->mutex, nullptr)); };
  const auto lock = [](Slot* slot) {
    if (!slot->mutex) return MBEDTLS_ERR_THREADING_BAD_INPUT_DATA;
    static_cast<std::mutex*>(slot->mutex)->lock();
    return 0;
  };
  const auto unlock = [](Slot* slot) {
    if (!slot->mutex) return MBEDTLS_ERR_THREADING_BAD_INPUT_DATA;
    static_cast<std::mutex*>(slot->mutex)->unlock();
    return 0;
  };
  mbedtls_threading_set_alt(create, destroy, lock, unlock);
}
#else
void install_mutexes() {}
#endif

}  // namespace

Result<> start_library() {
  static const psa_status_t status = (install_mutexes(), psa_crypto_init());
  if (status == PSA_SUCCESS) return {};
  return fail(Errc::io_error, "Mbed TLS could not start: status " + std::to_string(status));
}

int random_bytes(void* /*unused*/, unsigned char* into, std::size_t size) {
  const bool filled = support::fill_with_entropy(std::as_writable_bytes(std::span(into, size)));
  return filled ? 0 : MBEDTLS_ERR_ERROR_GENERIC_ERROR;
}

std::string describe(int code) {
  std::array<char, 200> text{};
  mbedtls_strerror(code, text.data(), text.size());
  return text.data();
}

}  // namespace polder::tls::detail

// The hooks that our configuration asks for. An installed Mbed TLS has its own.

#ifdef MBEDTLS_PSA_CRYPTO_EXTERNAL_RNG
psa_status_t mbedtls_psa_external_get_random(mbedtls_psa_external_random_context_t* context, std::uint8_t* output,
                                             std::size_t output_size, std::size_t* output_length) {
  *output_length = output_size;
  const bool filled = polder::tls::detail::random_bytes(context, output, output_size) == 0;
  return filled ? PSA_SUCCESS : PSA_ERROR_INSUFFICIENT_ENTROPY;
}
#endif

#ifdef MBEDTLS_PLATFORM_MS_TIME_ALT
mbedtls_ms_time_t mbedtls_ms_time() { return polder::Clock::now().time_since_epoch() / std::chrono::milliseconds(1); }
#endif

#ifdef MBEDTLS_PLATFORM_GMTIME_R_ALT
std::tm* mbedtls_platform_gmtime_r(const mbedtls_time_t* tt, std::tm* tm_buf) {
#ifdef _WIN32
  return gmtime_s(tm_buf, tt) == 0 ? tm_buf : nullptr;
#else
  return gmtime_r(tt, tm_buf);
#endif
}
#endif
