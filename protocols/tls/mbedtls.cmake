# Defines polder::mbedtls.
if(NOT POLDER_MBEDTLS_DIR AND POLDER_IS_NATIVE)
  find_package(MbedTLS 3.6 QUIET)
endif()
if(NOT POLDER_MBEDTLS_DIR AND MbedTLS_FOUND)
  _polder_add_library(mbedtls)
  target_link_libraries(polder_mbedtls INTERFACE MbedTLS::mbedtls MbedTLS::mbedx509 MbedTLS::mbedcrypto)
  set_property(GLOBAL APPEND PROPERTY POLDER_SYSTEM_DEPENDENCIES "find_dependency(MbedTLS ${MbedTLS_VERSION})")
  return()
endif()

if(NOT POLDER_MBEDTLS_DIR)
  _polder_fetch(POLDER_MBEDTLS_DIR mbedtls GIT_REPOSITORY https://github.com/Mbed-TLS/mbedtls.git
    GIT_TAG mbedtls-3.6.6 GIT_SHALLOW TRUE)
endif()
set(sources
  aes aesce aesni asn1parse asn1write base64 bignum bignum_core chacha20 chachapoly cipher cipher_wrap constant_time
  ecdh ecdsa ecp ecp_curves error gcm hkdf hmac_drbg md oid pk pk_ecc pk_wrap pkparse platform platform_util poly1305
  psa_crypto psa_crypto_aead psa_crypto_cipher psa_crypto_client psa_crypto_driver_wrappers_no_static psa_crypto_ecp
  psa_crypto_hash psa_crypto_mac psa_crypto_rsa psa_crypto_slot_management psa_util rsa rsa_alt_helpers sha1 sha256
  sha512 ssl_ciphersuites ssl_client ssl_msg ssl_tls ssl_tls12_server ssl_tls13_client
  ssl_tls13_generic ssl_tls13_keys ssl_tls13_server threading x509 x509_crt)
list(TRANSFORM sources REPLACE ".+" "${POLDER_MBEDTLS_DIR}/library/\\0.c")
_polder_add_third_party(mbedtls "${POLDER_MBEDTLS_DIR}/LICENSE" ${sources} tls/mbedtls/tls12_client.c)
set_source_files_properties(tls/mbedtls/tls12_client.c PROPERTIES INCLUDE_DIRECTORIES "${POLDER_MBEDTLS_DIR}/library")
target_include_directories(polder_mbedtls SYSTEM PUBLIC
  "$<BUILD_INTERFACE:${POLDER_MBEDTLS_DIR}/include>" "$<BUILD_INTERFACE:${CMAKE_CURRENT_LIST_DIR}/mbedtls>")
target_compile_definitions(polder_mbedtls PUBLIC MBEDTLS_CONFIG_FILE=<polder_mbedtls_config.h>)
if(CMAKE_SYSTEM_NAME STREQUAL "FreeBSD")
  # That file asks for strict POSIX, which hides the `explicit_bzero` that it then calls.
  set_source_files_properties("${POLDER_MBEDTLS_DIR}/library/platform_util.c" PROPERTIES
    COMPILE_OPTIONS "-include;strings.h")
endif()
if(WIN32)
  target_link_libraries(polder_mbedtls PRIVATE ws2_32)
endif()
