# What both the sources and an installed package need to know of the toolchain in use.
include(CheckCXXSourceCompiles)

# Sets POLDER_TARGET if the user has not, and refuses one that the toolchain cannot build.
function(_polder_choose_target)
  if(WASI)
    set(suitable wasip1 wasip2)
  elseif(EMSCRIPTEN)
    set(suitable web)
  elseif(APPLE)
    set(suitable macos)
  else()
    string(TOLOWER "${CMAKE_SYSTEM_NAME}" suitable)
  endif()
  list(GET suitable 0 default)
  if(NOT POLDER_TARGET)
    set(POLDER_TARGET ${default} CACHE STRING "Which backend to build")
  endif()
  if("${POLDER_TARGET};${default}" MATCHES "wasi|web" AND NOT POLDER_TARGET IN_LIST suitable)
    list(JOIN suitable " or " suitable)
    message(FATAL_ERROR "POLDER_TARGET is \"${POLDER_TARGET}\", but this toolchain builds for ${suitable}. "
                        "Configure a new build folder with --toolchain ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/toolchain.cmake")
  endif()
endfunction()

function(_polder_check_compiler)
  if("cxx_std_23" IN_LIST CMAKE_CXX_COMPILE_FEATURES)
    set(CMAKE_CXX_STANDARD 23)
    check_cxx_source_compiles("#include <expected>\nint main() { return *std::expected<int, int>(0); }"
      POLDER_HAS_STD_EXPECTED)
  endif()
  if(NOT POLDER_HAS_STD_EXPECTED)
    unset(POLDER_HAS_STD_EXPECTED CACHE)
    message(FATAL_ERROR "Polder needs C++23 with std::expected, and ${CMAKE_CXX_COMPILER_ID} "
                        "${CMAKE_CXX_COMPILER_VERSION} lacks it. Install GCC 12, Clang 19 or Visual Studio 2022, or a "
                        "later one, and configure a new build folder with -DCMAKE_CXX_COMPILER=PATH.")
  endif()
endfunction()

# Makes the imported target polder::NAME of a system library that has no CMake package, if that is there.
# Its static form comes first, so that programs need nothing installed to run.
function(_polder_import_library name)
  string(TOUPPER "POLDER_LIB${name}" variable)
  find_library(${variable} NAMES lib${name}.a ${name})
  if(${variable} AND NOT TARGET polder::${name})
    add_library(polder::${name} UNKNOWN IMPORTED GLOBAL)
    set_target_properties(polder::${name} PROPERTIES IMPORTED_LOCATION "${${variable}}")
  endif()
endfunction()
