# Compiles C++ through compile.mjs, without which Clang miscompiles some functions that handle exceptions.
find_program(POLDER_NODE node)
if(NOT POLDER_NODE)
  message(FATAL_ERROR "Polder needs Node.js 20 or later to build for wasm. Install it, or set POLDER_NODE to its path.")
endif()
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES POLDER_NODE)

if(NOT DEFINED CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER $ENV{CMAKE_CXX_COMPILER_LAUNCHER})
endif()
# In front of any launcher of the user's, and once, however often this file is read.
if(NOT CMAKE_CXX_COMPILER_LAUNCHER MATCHES "/compile\\.mjs")
  list(PREPEND CMAKE_CXX_COMPILER_LAUNCHER "${POLDER_NODE}" "${CMAKE_CURRENT_LIST_DIR}/compile.mjs")
endif()
