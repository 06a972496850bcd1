// Mbed TLS as this library uses it: set-up, errors, and owners for its structures.
#pragma once

#include <mbedtls/pk.h>
#include <mbedtls/ssl.h>
#include <mbedtls/x509_crt.h>

#include <polder/tls.hpp>

namespace polder::tls::detail {

/// Call before anything else of Mbed TLS. Only the first call does work.
[[nodiscard]] Result<> start_library();

/// The generator, in the form that Mbed TLS takes. It has no state, so threads share it without a lock.
int random_bytes(void* unused, unsigned char* into, std::size_t size);

/// The words for one of Mbed TLS's negative codes.
[[nodiscard]] std::string describe(int code);

inline const unsigned char* unsigned_data(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

template <class T, void (*init)(T*), void (*release)(T*)>
class Owned {
 public:
  Owned() { init(&value_); }
  Owned(const Owned&) = delete;
  Owned& operator=(const Owned&) = delete;
  ~Owned() { release(&value_); }

  T* get() { return &value_; }

 private:
  T value_{};
};

struct Chain : Owned<mbedtls_x509_crt, mbedtls_x509_crt_init, mbedtls_x509_crt_free> {};

struct KeyPair {
  Chain chain;
  Owned<mbedtls_pk_context, mbedtls_pk_init, mbedtls_pk_free> key;
};

/// What the connections of one client or server share. Nothing changes it once they exist.
struct Settings {
  HandshakeOptions options;
  std::vector<const char*> protocol_list;  // Points into `options`, and ends with null.
  std::shared_ptr<Chain> roots;
  std::vector<std::shared_ptr<KeyPair>> identities;
  Owned<mbedtls_ssl_config, mbedtls_ssl_config_init, mbedtls_ssl_config_free> config;
};

}  // namespace polder::tls::detail
