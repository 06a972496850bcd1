# Each dependency comes from the folder that its variable names (in CMake or in the environment), or else
# from an installed package, or else from a pinned release.
include(FetchContent)
foreach(name POLDER_BOOST_INCLUDE_DIR POLDER_MBEDTLS_DIR POLDER_WSLAY_DIR)
  if(NOT ${name} AND NOT "$ENV{${name}}" STREQUAL "")
    set(${name} "$ENV{${name}}" CACHE PATH "" FORCE)
  endif()
endforeach()

function(fetch_sources variable name)
  FetchContent_Declare(${name} ${ARGN} SOURCE_SUBDIR no-cmake)
  FetchContent_MakeAvailable(${name})
  set(${variable} "${${name}_SOURCE_DIR}" PARENT_SCOPE)
endfunction()

# Their own build files assume a hosted system, so the sources are compiled directly.
function(add_c_library name)
  add_library(${name} STATIC EXCLUDE_FROM_ALL ${ARGN})
  target_compile_options(${name} PRIVATE -w)
  set_target_properties(${name} PROPERTIES EXPORT_COMPILE_COMMANDS OFF COMPILE_WARNING_AS_ERROR OFF UNITY_BUILD OFF)
endfunction()

# Boost.Beast
find_path(POLDER_BOOST_INCLUDE_DIR boost/beast/http/basic_parser.hpp)
if(NOT POLDER_BOOST_INCLUDE_DIR)
  fetch_sources(POLDER_BOOST_INCLUDE_DIR boost_headers
    URL https://archives.boost.io/release/1.81.0/source/boost_1_81_0.tar.bz2
    URL_HASH SHA256=71feeed900fbccca04a3b4f2f84a7c217186f28a940ed8b7ed4725986baf99fa)
endif()
add_library(polder_beast INTERFACE)
target_include_directories(polder_beast SYSTEM INTERFACE "${POLDER_BOOST_INCLUDE_DIR}")
if(NOT POLDER_IS_NATIVE)
  target_compile_definitions(polder_beast INTERFACE BOOST_DISABLE_THREADS BOOST_SYSTEM_DISABLE_THREADS)
endif()

# wslay
if(NOT POLDER_WSLAY_DIR)
  find_path(POLDER_WSLAY_INCLUDE_DIR wslay/wslay.h)
  find_library(POLDER_WSLAY_LIBRARY wslay)
endif()
if(NOT POLDER_WSLAY_DIR AND POLDER_WSLAY_INCLUDE_DIR AND POLDER_WSLAY_LIBRARY)
  add_library(polder_wslay INTERFACE)
  target_include_directories(polder_wslay SYSTEM INTERFACE "${POLDER_WSLAY_INCLUDE_DIR}")
  target_link_libraries(polder_wslay INTERFACE "${POLDER_WSLAY_LIBRARY}")
else()
  if(NOT POLDER_WSLAY_DIR)
    fetch_sources(POLDER_WSLAY_DIR wslay GIT_REPOSITORY https://github.com/tatsuhiro-t/wslay.git GIT_TAG release-1.1.1
      GIT_SHALLOW TRUE)
  endif()
  add_c_library(polder_wslay "${POLDER_WSLAY_DIR}/lib/wslay_frame.c" "${POLDER_WSLAY_DIR}/lib/wslay_net.c")
  target_include_directories(polder_wslay SYSTEM PUBLIC "${POLDER_WSLAY_DIR}/lib/includes")
  target_compile_definitions(polder_wslay PUBLIC WSLAY_VERSION="1.1.1"
    PRIVATE $<IF:$<BOOL:${WIN32}>,HAVE_WINSOCK2_H,HAVE_ARPA_INET_H>
            $<$<STREQUAL:${CMAKE_C_BYTE_ORDER},BIG_ENDIAN>:WORDS_BIGENDIAN>)
  target_link_libraries(polder_wslay PRIVATE $<$<BOOL:${WIN32}>:ws2_32>)
endif()

# Mbed TLS
if(NOT POLDER_MBEDTLS_DIR)
  find_package(MbedTLS 3.6 QUIET)
endif()
if(NOT POLDER_MBEDTLS_DIR AND MbedTLS_FOUND)
  add_library(polder_mbedtls INTERFACE)
  target_link_libraries(polder_mbedtls INTERFACE MbedTLS::mbedtls MbedTLS::mbedx509 MbedTLS::mbedcrypto)
else()
  if(NOT POLDER_MBEDTLS_DIR)
    fetch_sources(POLDER_MBEDTLS_DIR mbedtls GIT_REPOSITORY https://github.com/Mbed-TLS/mbedtls.git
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
  add_c_library(polder_mbedtls ${sources} tls/mbedtls/tls12_client.c)
  set_source_files_properties(tls/mbedtls/tls12_client.c PROPERTIES INCLUDE_DIRECTORIES "${POLDER_MBEDTLS_DIR}/library")
  target_include_directories(polder_mbedtls SYSTEM PUBLIC "${POLDER_MBEDTLS_DIR}/include" tls/mbedtls)
  target_compile_definitions(polder_mbedtls PUBLIC MBEDTLS_CONFIG_FILE=<polder_mbedtls_config.h>)
  if(CMAKE_SYSTEM_NAME STREQUAL "FreeBSD")
    # That file asks for strict POSIX, which hides the `explicit_bzero` that it then calls.
    set_source_files_properties("${POLDER_MBEDTLS_DIR}/library/platform_util.c" PROPERTIES
      COMPILE_OPTIONS "-include;strings.h")
  endif()
  target_link_libraries(polder_mbedtls PRIVATE $<$<BOOL:${WIN32}>:ws2_32>)
endif()
