# The toolchain that POLDER_TARGET needs. For a native target that is CMake's own choice.
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES POLDER_TARGET)
if(POLDER_TARGET MATCHES "^wasi(p[123]|http)$")
  include("${CMAKE_CURRENT_LIST_DIR}/../wasm/wasi-toolchain.cmake")
elseif(POLDER_TARGET STREQUAL "web")
  include("${CMAKE_CURRENT_LIST_DIR}/../wasm/emscripten-toolchain.cmake")
endif()

# Cross toolchains look for packages only in their own roots, so name the Polder that this file came with.
if(NOT polder_DIR AND EXISTS "${CMAKE_CURRENT_LIST_DIR}/../../cmake/polder/polder-config.cmake")
  get_filename_component(polder_DIR "${CMAKE_CURRENT_LIST_DIR}/../../cmake/polder" ABSOLUTE)
endif()
