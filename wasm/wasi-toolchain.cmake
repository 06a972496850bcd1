# Builds for WASI with wasi-sdk if WASI_SDK_PATH is set, and else with the same parts from Debian.
# If ./dev has unpacked those elsewhere than in /usr, POLDER_WASI_SYSROOT in the environment names that folder.
# Set POLDER_TARGET to wasip1 (the default), wasip2, wasip3 or wasihttp. All use the preview 1 C library.
set(CMAKE_SYSTEM_NAME Generic)
set(CMAKE_SYSTEM_PROCESSOR wasm32)
set(WASI TRUE)

if(NOT "$ENV{WASI_SDK_PATH}" STREQUAL "")
  set(compiler_hints PATHS "$ENV{WASI_SDK_PATH}/bin" NO_DEFAULT_PATH)
  set(compiler_suffix "")
  set(triple wasm32-wasip1)
else()
  set(compiler_hints "")
  set(compiler_suffix -22)
  set(triple wasm32-wasi) # Debian's sysroot goes by the old name.
  set(POLDER_WASI_IS_DEBIANS TRUE)
  add_compile_options("-isystem${CMAKE_CURRENT_LIST_DIR}/debian/include")
  set(parts /usr)
  if(NOT "$ENV{POLDER_WASI_SYSROOT}" STREQUAL "")
    set(parts "$ENV{POLDER_WASI_SYSROOT}")
    set(CMAKE_SYSROOT "${parts}")
    add_link_options("-resource-dir=${parts}/lib/llvm-22/lib/clang/22") # For the compiler's builtins.
  endif()
  # Its default start file leaves constructors to the linker, which then runs them, and the destructors,
  # around every exported function.
  set(CMAKE_EXE_LINKER_FLAGS_INIT "-nostartfiles ${parts}/lib/wasm32-wasi/crt1.o")
endif()
find_program(CMAKE_C_COMPILER clang${compiler_suffix} ${compiler_hints})
find_program(CMAKE_CXX_COMPILER clang++${compiler_suffix} ${compiler_hints})
if(NOT CMAKE_CXX_COMPILER)
  message(FATAL_ERROR "No compiler for WASI. Set WASI_SDK_PATH to wasi-sdk 33 or later, or on Debian install "
                      "clang-22, lld-22, llvm-22, wasi-libc, libc++-22-dev-wasm32, libc++abi-22-dev-wasm32 and "
                      "libclang-rt-22-dev-wasm32.")
endif()

foreach(language C CXX)
  set(CMAKE_${language}_COMPILER_TARGET ${triple})
  set(CMAKE_${language}_FLAGS_INIT "-Wno-deprecated")
endforeach()
# Not among those, which a user's CMAKE_CXX_FLAGS replace: without the first, Clang silently drops every `catch`.
add_compile_options(-fwasm-exceptions -mllvm=-wasm-enable-sjlj)
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
