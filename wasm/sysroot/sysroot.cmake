# Builds what wasi-sdk's sysroot has, for a Clang that came without one: wasi-libc, and LLVM's C++ library.
#
# The sources come from the folders that POLDER_WASI_LIBC_DIR and POLDER_LLVM_DIR name, or else from pinned releases.
# If the environment has POLDER_SYSROOT_CACHE, results are kept in that folder and used again.

function(_polder_run_quietly)
  execute_process(COMMAND ${ARGV} RESULT_VARIABLE status OUTPUT_VARIABLE log ERROR_VARIABLE log)
  if(NOT status EQUAL 0)
    message(FATAL_ERROR "Polder could not build its sysroot: ${status}\n${log}")
  endif()
endfunction()

# Sets the variable to a folder with the source, unless the user has. The patterns choose what to unpack.
function(_polder_find_source variable folder path sha1 sha256)
  if(NOT ${variable} AND NOT "$ENV{${variable}}" STREQUAL "")
    set(${variable} "$ENV{${variable}}" PARENT_SCOPE)
  elseif(NOT ${variable})
    message(STATUS "Polder: fetching ${path}. To use a copy of your own, set ${variable}.")
    foreach(url https://deb.debian.org/debian/pool/main/${path} https://snapshot.debian.org/file/${sha1})
      file(DOWNLOAD ${url} "${folder}.tar.xz" STATUS status)
      file(SHA256 "${folder}.tar.xz" digest)
      if(digest STREQUAL sha256)
        file(ARCHIVE_EXTRACT INPUT "${folder}.tar.xz" DESTINATION "${folder}" PATTERNS ${ARGN})
        file(GLOB unpacked "${folder}/*")
        set(${variable} "${unpacked}" PARENT_SCOPE)
        return()
      endif()
    endforeach()
    message(FATAL_ERROR "Polder could not fetch ${path}: ${status}. Set ${variable} to a folder with that source.")
  endif()
endfunction()

function(_polder_build_into prefix source folder)
  cmake_host_system_information(RESULT cores QUERY NUMBER_OF_LOGICAL_CORES)
  file(WRITE "${folder}.cmake" "set(CMAKE_CXX_COMPILER_LAUNCHER [[${CMAKE_CXX_COMPILER_LAUNCHER}]] CACHE STRING [[]])\n")
  _polder_run_quietly("${CMAKE_COMMAND}" -E env --unset=CMAKE_TOOLCHAIN_FILE --unset=CFLAGS --unset=CXXFLAGS
    "${CMAKE_COMMAND}" -G "${CMAKE_GENERATOR}" -C "${folder}.cmake" -S "${source}" -B "${folder}"
    "-DCMAKE_INSTALL_PREFIX=${prefix}"
    -DCMAKE_INSTALL_LIBDIR=lib -DCMAKE_TRY_COMPILE_TARGET_TYPE=STATIC_LIBRARY "-DCMAKE_C_COMPILER=${CMAKE_C_COMPILER}"
    ${ARGN})
  _polder_run_quietly("${CMAKE_COMMAND}" --build "${folder}" --config Release --parallel ${cores} --target install)
endfunction()

function(_polder_fill_sysroot sysroot work cxx_flags)
  message(STATUS "Polder: building the C and C++ libraries for WASI, which takes two minutes once")
  _polder_find_source(POLDER_WASI_LIBC_DIR "${work}/wasi-libc" w/wasi-libc/wasi-libc_0.0~git20260423.161b319.orig.tar.xz
    3c76bb8f12dd3641d3e05fde477d80e0075b41b5 0a82fa240595c60d2a270d940a9c97d08cb47372850494d825e8b5876db2cf60 *)
  _polder_find_source(POLDER_LLVM_DIR "${work}/llvm" l/llvm-toolchain-22/llvm-toolchain-22_22.1.8.orig.tar.xz
    60023b47cd3b13e107e446fae3d7844c1c55e80a b49b9277aef97616320b2da259e1f8174c65b0ce2fbe2e8629644a97693402fe
    */libcxx/* */libcxxabi/* */libunwind/* */libc/*)
  if(NOT EXISTS "${POLDER_LLVM_DIR}/libcxx/include/__config_site.in")
    message(FATAL_ERROR "POLDER_LLVM_DIR must name the sources of LLVM 22, and ${POLDER_LLVM_DIR} has no libcxx/include.")
  endif()

  # wasi-libc asks for CMake 3.26, and uses nothing that 3.25 lacks.
  file(COPY "${POLDER_WASI_LIBC_DIR}/" DESTINATION "${work}/libc-source")
  file(READ "${work}/libc-source/CMakeLists.txt" text)
  string(REPLACE "VERSION 3.26" "VERSION 3.25" text "${text}")
  file(WRITE "${work}/libc-source/CMakeLists.txt" "${text}")
  _polder_build_into("${sysroot}" "${work}/libc-source" "${work}/libc" -DBUILD_SHARED=OFF -DBINDINGS_TARGET=OFF
    "-DBUILTINS_LIB=${POLDER_WASI_BUILTINS}" "-DCMAKE_C_FLAGS=-ffile-prefix-map=${work}/=")
  file(GLOB licences "${work}/libc-source/LICENSE*" "${work}/libc-source/libc-top-half/musl/COPYRIGHT")
  file(COPY ${licences} DESTINATION "${sysroot}/share/doc/wasi-libc")

  _polder_build_into("${sysroot}" "${CMAKE_CURRENT_FUNCTION_LIST_DIR}" "${work}/libcxx" "-DLLVM=${POLDER_LLVM_DIR}"
    -DCMAKE_SYSTEM_NAME=Generic "-DCMAKE_SYSROOT=${sysroot}" "-DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER}"
    -DCMAKE_C_COMPILER_TARGET=wasm32-wasip1 -DCMAKE_CXX_COMPILER_TARGET=wasm32-wasip1
    -DCMAKE_ASM_COMPILER_TARGET=wasm32-wasip1 -DCMAKE_ASM_FLAGS=-mexception-handling -DCMAKE_C_FLAGS=-fwasm-exceptions
    "-DCMAKE_CXX_FLAGS=${cxx_flags}")
endfunction()

# Sets the variable to the sysroot for these compilers.
function(_polder_build_sysroot variable)
  list(JOIN POLDER_EXCEPTION_FLAGS " " cxx_flags)
  if(CMAKE_CXX_FLAGS MATCHES "-fno-exceptions")
    set(cxx_flags -fno-exceptions)
  endif()
  execute_process(COMMAND "${CMAKE_C_COMPILER}" --version OUTPUT_VARIABLE key COMMAND_ERROR_IS_FATAL ANY)
  file(GLOB inputs "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/*")
  foreach(input IN LISTS inputs)
    file(SHA1 "${input}" digest)
    string(SHA1 key "${key};${cxx_flags};${digest}")
  endforeach()

  set(folder "${CMAKE_BINARY_DIR}/polder-sysroot")
  if(NOT "$ENV{POLDER_SYSROOT_CACHE}" STREQUAL "")
    set(folder "$ENV{POLDER_SYSROOT_CACHE}")
  endif()
  file(LOCK "${folder}" DIRECTORY GUARD FUNCTION)
  if(NOT EXISTS "${folder}/${key}")
    # Under names that do not change, so that a compiler cache serves the next build.
    file(REMOVE_RECURSE "${folder}/work")
    _polder_fill_sysroot("${folder}/work/sysroot" "${folder}/work" "${cxx_flags}")
    file(RENAME "${folder}/work/sysroot" "${folder}/${key}")
    file(REMOVE_RECURSE "${folder}/work")
  endif()
  set(${variable} "${folder}/${key}" PARENT_SCOPE)
endfunction()
