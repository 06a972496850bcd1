# Defines polder::openssl.

# A cross build that names no place to look would find the build machine's own.
if(NOT POLDER_OPENSSL_DIR AND POLDER_IS_NATIVE AND (NOT CMAKE_CROSSCOMPILING OR CMAKE_SYSROOT OR CMAKE_FIND_ROOT_PATH
                                                    OR OPENSSL_ROOT_DIR OR DEFINED ENV{OPENSSL_ROOT_DIR}))
  find_package(OpenSSL 3.0 QUIET)
endif()
if(NOT POLDER_OPENSSL_DIR AND POLDER_IS_NATIVE AND OpenSSL_FOUND)
  _polder_add_library(openssl)
  target_link_libraries(polder_openssl INTERFACE OpenSSL::SSL OpenSSL::Crypto)
  set_property(GLOBAL APPEND PROPERTY POLDER_SYSTEM_DEPENDENCIES "_polder_require_openssl(${OPENSSL_VERSION})")
  return()
endif()

# OpenSSL's name for the target.
string(TOLOWER "${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR}" system)
if(NOT POLDER_IS_NATIVE)
  set(platform wasm32)
elseif(MINGW AND system MATCHES "-(x86_64|amd64)$")
  set(platform mingw64)
elseif(system MATCHES "^(linux|darwin|freebsd)-(x86_64|amd64|aarch64|arm64)$")
  string(REPLACE amd64 x86_64 platform ${system})
  string(REPLACE arm64 aarch64 platform ${platform})
  string(REPLACE freebsd BSD platform ${platform})
  string(REPLACE darwin-aarch64 darwin-arm64 platform ${platform})
  string(REPLACE darwin darwin64 platform ${platform})
else()
  message(FATAL_ERROR "Polder's TLS needs OpenSSL 3.0 or later. Install it, such as with `vcpkg install openssl`, "
                      "or set POLDER_BUILD_TLS to OFF.")
endif()

find_program(POLDER_PERL perl NO_CMAKE_FIND_ROOT_PATH)
find_program(POLDER_MAKE NAMES gmake make NO_CMAKE_FIND_ROOT_PATH)
if(NOT POLDER_PERL OR NOT POLDER_MAKE)
  message(FATAL_ERROR "Polder's TLS builds OpenSSL from source for this target, which needs perl and make. "
                      "Install them, or set POLDER_BUILD_TLS to OFF.")
endif()
if(NOT POLDER_OPENSSL_DIR)
  _polder_fetch(POLDER_OPENSSL_DIR openssl
    URL https://github.com/openssl/openssl/releases/download/openssl-3.5.9/openssl-3.5.9.tar.gz
    URL_HASH SHA256=603f5602e2eef00d77fbd429d34dcd5822bb301757a1bc9cdb24c670f1eb859a)
endif()

set(compiler "${CMAKE_C_COMPILER}")
set(flags "")
set(headers "")
set(header_files "")
if(POLDER_IS_NATIVE) # Those for wasm are about exceptions, and some only emcc knows.
  set(flags "${CMAKE_C_FLAGS}")
endif()
if(WASI)
  set(headers "${POLDER_WASI_HEADERS}")
  file(GLOB_RECURSE header_files "${headers}/*.h")
endif()
if(APPLE AND CMAKE_CROSSCOMPILING) # A cross-compiler lacks CommonCrypto's headers, so OpenSSL is to use `getentropy`.
  string(APPEND flags " -DOPENSSL_NO_APPLE_CRYPTO_RANDOM")
endif()
if(EMSCRIPTEN) # emcc is a script, and starting it would take longer than compiling each of 800 files.
  execute_process(COMMAND "${EMSCRIPTEN_ROOT_PATH}/em-config" LLVM_ROOT OUTPUT_VARIABLE folder
    OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  set(compiler "${folder}/clang")
  string(APPEND flags " --target=wasm32-unknown-emscripten --sysroot=${EMSCRIPTEN_SYSROOT}")
elseif(CMAKE_C_COMPILER_TARGET AND CMAKE_C_COMPILE_OPTIONS_TARGET)
  string(APPEND flags " ${CMAKE_C_COMPILE_OPTIONS_TARGET}${CMAKE_C_COMPILER_TARGET}")
endif()
if(CMAKE_SYSROOT)
  string(APPEND flags " --sysroot=${CMAKE_SYSROOT}")
endif()

# It is built when a program first needs it, and then takes the place of an empty library's archive. So it is linked,
# exported and installed as Polder's own are.
set(built "${CMAKE_CURRENT_BINARY_DIR}/openssl")
set(here "${CMAKE_CURRENT_LIST_DIR}")
file(GLOB ciphers "${here}/wasm32/*.c")
add_custom_command(OUTPUT "${built}/openssl.a" COMMENT "Building OpenSSL, which takes a few minutes once" VERBATIM
  DEPENDS "${here}/build.cmake" "${here}/wasm32.conf" ${ciphers} "${POLDER_OPENSSL_DIR}/VERSION.dat"
          ${header_files}
  COMMAND "${CMAKE_COMMAND}" "-DSOURCE=${POLDER_OPENSSL_DIR}" "-DOUTPUT=${built}" "-DPLATFORM=${platform}"
          "-DCC=${compiler}" "-DFLAGS=${flags}" "-DAR=${CMAKE_AR}" "-DRANLIB=${CMAKE_RANLIB}" "-DPERL=${POLDER_PERL}"
          "-DMAKE=${POLDER_MAKE}" "-DHEADERS=${headers}" -P "${here}/build.cmake")
file(CONFIGURE OUTPUT openssl_stand_in.c CONTENT "")
set_source_files_properties("${CMAKE_CURRENT_BINARY_DIR}/openssl_stand_in.c" PROPERTIES OBJECT_DEPENDS "${built}/openssl.a")
_polder_add_third_party(openssl "${POLDER_OPENSSL_DIR}/LICENSE.txt" "${CMAKE_CURRENT_BINARY_DIR}/openssl_stand_in.c"
  "${built}/openssl.a")
add_custom_command(TARGET polder_openssl POST_BUILD VERBATIM
  COMMAND "${CMAKE_COMMAND}" -E copy "${built}/openssl.a" "$<TARGET_FILE:polder_openssl>")
target_include_directories(polder_openssl SYSTEM INTERFACE "$<BUILD_INTERFACE:${built}/include>")
set_target_properties(polder_openssl PROPERTIES POLDER_NEVER_PARKS TRUE) # It is fed from memory.
if(WIN32)
  target_link_libraries(polder_openssl PRIVATE bcrypt crypt32 ws2_32)
elseif(NOT POLDER_IS_NATIVE)
  target_link_libraries(polder_openssl PRIVATE polder::polder)
  target_include_directories(polder_openssl SYSTEM INTERFACE $<INSTALL_INTERFACE:lib/polder/${POLDER_TARGET}/include>)
  if(POLDER_INSTALL)
    install(DIRECTORY "${built}/include" DESTINATION lib/polder/${POLDER_TARGET})
  endif()
endif()
