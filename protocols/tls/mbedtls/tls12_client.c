// Mbed TLS 3.6.6 offers RSA-PSS and can verify it, but its TLS 1.2 client then refuses a server that picks
// it, as OpenSSL does for any RSA certificate. This builds that client so that it takes what it offered.
#include "common.h"
#include "ssl_misc.h"

#define mbedtls_ssl_sig_alg_is_supported(ssl, code)                                                          \
  (((code) >= MBEDTLS_TLS1_3_SIG_RSA_PSS_RSAE_SHA256 && (code) <= MBEDTLS_TLS1_3_SIG_RSA_PSS_RSAE_SHA512) || \
   mbedtls_ssl_sig_alg_is_supported(ssl, code))

#include "ssl_tls12_client.c"
