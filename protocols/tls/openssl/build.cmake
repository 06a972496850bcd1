# Builds what TLS needs of OpenSSL, as OUTPUT/openssl.a and OUTPUT/include. Run with `cmake -P`, and:
#   SOURCE, OUTPUT                folders
#   PLATFORM                      a target of OpenSSL's Configure, or wasm32
#   CC, AR, RANLIB, PERL, MAKE    programs
#   FLAGS                         for the compiler
#   HEADERS                       a folder that comes before the C library's, if any
# If the environment has POLDER_OPENSSL_CACHE, results are kept in that folder and used again.
cmake_minimum_required(VERSION 3.25)

set(left_out
  apps aria async atexit autoload-config bf blake2 camellia cast cmac cmp cms comp ct docs dso dtls ec2m engine filenames gost
  idea integrity-only-ciphers legacy makedepend ml-dsa module multiblock ocb quic rc2 rc4 rfc3779 rmd160 scrypt
  secure-memory seed shared siphash slh-dsa sm3 sm4 srp srtp ssl-trace tests thread-pool tls1 tls1_1 ts whirlpool winstore)
separate_arguments(FLAGS UNIX_COMMAND "${FLAGS}")
if(PLATFORM STREQUAL "wasm32")
  # Other libraries use this build too, so it keeps sockets, files, threads and the older calls.
  list(APPEND left_out asm pic)
  set(options "--config=${CMAKE_CURRENT_LIST_DIR}/wasm32.conf" --with-rand-seed=getrandom --openssldir=/etc/ssl)
  list(APPEND FLAGS -Os -DOPENSSL_NO_UNIX_SOCK -DOPENSSL_AES_CONST_TIME)
else()
  list(APPEND left_out deprecated des dh dsa http md4 nextprotoneg psk sock ui-console)
  list(APPEND FLAGS -O1 -ffunction-sections) # What takes the time is in assembly.
endif()
list(TRANSFORM left_out PREPEND no-)

if(NOT "$ENV{POLDER_OPENSSL_CACHE}" STREQUAL "")
  set(cache "$ENV{POLDER_OPENSSL_CACHE}")
else()
  set(cache "${OUTPUT}")
endif()
execute_process(COMMAND "${CC}" --version OUTPUT_VARIABLE version COMMAND_ERROR_IS_FATAL ANY)
set(key "${PLATFORM};${version};${FLAGS}")
if(HEADERS) # By what they hold, so that every checkout shares the build.
  file(GLOB_RECURSE header_files "${HEADERS}/*.h")
  list(APPEND FLAGS "-isystem${HEADERS}")
endif()
foreach(input ${header_files} "${SOURCE}/VERSION.dat" "${CMAKE_CURRENT_LIST_FILE}" "${CMAKE_CURRENT_LIST_DIR}/wasm32.conf")
  file(SHA1 "${input}" digest)
  string(SHA1 key "${key};${digest}")
endforeach()
set(result "${cache}/${PLATFORM}-${key}")
set(work "${result}/work")
file(LOCK "${result}" DIRECTORY)

function(run)
  execute_process(COMMAND ${ARGV} WORKING_DIRECTORY "${work}" RESULT_VARIABLE status OUTPUT_QUIET ERROR_VARIABLE log)
  if(NOT status EQUAL 0)
    message(FATAL_ERROR "${ARGV0} failed to build OpenSSL in ${work}: ${status}\n${log}")
  endif()
endfunction()

if(NOT EXISTS "${result}/openssl.a")
  file(MAKE_DIRECTORY "${work}")
  list(JOIN FLAGS " " all_flags)
  run("${PERL}" "${SOURCE}/Configure" ${options} ${PLATFORM} ${left_out} "CC=${CC}" "CFLAGS=-w ${all_flags}" "AR=${AR}"
      "RANLIB=${RANLIB}")
  cmake_host_system_information(RESULT cores QUERY NUMBER_OF_LOGICAL_CORES)
  unset(ENV{MAKEFLAGS}) # Those of a make that runs this script.
  run("${MAKE}" -j${cores} build_generated)
  run("${MAKE}" -j${cores} libcrypto.a libssl.a)

  file(GLOB_RECURSE objects RELATIVE "${work}" "${work}/libssl-lib-*.o" "${work}/libssl-lib-*.obj")
  run("${AR}" rs libcrypto.a ${objects})
  file(COPY "${SOURCE}/include/openssl" "${work}/include/openssl" DESTINATION "${result}/include"
    FILES_MATCHING PATTERN *.h)
  file(RENAME "${work}/libcrypto.a" "${result}/openssl.a")
  file(REMOVE_RECURSE "${work}")
endif()

file(COPY "${result}/include" DESTINATION "${OUTPUT}")
set(work "${OUTPUT}")
file(COPY_FILE "${result}/openssl.a" "${work}/unfinished.a")
if(PLATFORM STREQUAL "wasm32") # By their names, these replace members of the archive.
  file(GLOB ciphers "${CMAKE_CURRENT_LIST_DIR}/wasm32/*.c")
  foreach(cipher ${ciphers})
    cmake_path(GET cipher STEM name)
    run("${CC}" ${FLAGS} -O2 -msimd128 -w -Iinclude "-I${SOURCE}/include" "-I${SOURCE}" -c "${cipher}" -o libcrypto-lib-${name}.o)
    run("${AR}" rs unfinished.a libcrypto-lib-${name}.o)
  endforeach()
endif()
file(RENAME "${work}/unfinished.a" "${work}/openssl.a")
