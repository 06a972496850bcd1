cmake_minimum_required(VERSION 3.25)
project(polder VERSION 0.1.0 LANGUAGES CXX DESCRIPTION "Blocking-style sockets on fibers, natively and on wasm")

option(POLDER_BUILD_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})
option(POLDER_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(POLDER_INSTALL "Add the install rules" ${PROJECT_IS_TOP_LEVEL})

include(cmake/polder-toolchain-checks.cmake)
include(cmake/polder-program.cmake)
include(cmake/libraries.cmake)
include(cmake/dependencies.cmake)

_polder_choose_target()
_polder_check_compiler()
if(NOT POLDER_TARGET MATCHES "^(wasip1|wasip2|web)$")
  set(POLDER_IS_NATIVE TRUE)
endif()

set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_FIND_PACKAGE_TARGETS_GLOBAL ${POLDER_INSTALL}) # So that the pkg-config files can name them.
if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
  endif()
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
  if(NOT MSVC)
    add_compile_options(-Wall -Wextra -Wconversion $<$<CXX_COMPILER_ID:Clang>:-Wshadow> -Wno-missing-field-initializers)
    # GCC 12 gives the first wrongly inside std::expected, and the second for any file of a unity build.
    add_compile_options("$<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-maybe-uninitialized;-Wno-subobject-linkage>")
    # Unity builds include by absolute path, which would keep checkouts from sharing a compiler cache.
    add_compile_options("-fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=")
  endif()
endif()

# The include paths of the internal headers, for the library itself and for tests that go deeper.
add_library(polder_internals INTERFACE)
target_include_directories(polder_internals INTERFACE "${PROJECT_SOURCE_DIR}")

add_library(polder STATIC)
add_library(polder::polder ALIAS polder)
target_compile_features(polder PUBLIC cxx_std_23)
_polder_publish_headers(polder runtime/include)
target_include_directories(polder PRIVATE "$<TARGET_PROPERTY:polder_internals,INTERFACE_INCLUDE_DIRECTORIES>")
# The hot paths count on inlining across files. Only in groups, since backends reuse each other's private names.
set_target_properties(polder PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
set_target_properties(polder PROPERTIES POLDER_TARGET ${POLDER_TARGET})

add_subdirectory(runtime)
add_subdirectory(backends)
if(POLDER_IS_NATIVE)
  add_subdirectory(native)
else()
  add_subdirectory(wasm)
endif()
add_subdirectory(protocols)
add_subdirectory(testing)

if(POLDER_INSTALL)
  include(cmake/install.cmake)
endif()
if(POLDER_BUILD_EXAMPLES)
  add_subdirectory(examples)
endif()
if(POLDER_BUILD_TESTS)
  enable_testing()
  add_subdirectory(bench)
  add_subdirectory(tests)
endif()
