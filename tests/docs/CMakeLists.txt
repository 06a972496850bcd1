# Compiles every C++ block of the manual, each in a namespace of its own. They are never linked, except for the recipes.
file(GLOB pages "${PROJECT_SOURCE_DIR}/README.md" "${PROJECT_SOURCE_DIR}/docs/*.md")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${pages})

# A whole program, whose first line names its file.
function(add_recipe source)
  if(NOT POLDER_HAS_GLIBC OR NOT source MATCHES "^// ([a-z_]+)")
    return()
  endif()
  set(name "recipe_${CMAKE_MATCH_1}")
  file(CONFIGURE OUTPUT ${name}.cpp @ONLY CONTENT "@source@")
  add_executable(${name} EXCLUDE_FROM_ALL "${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp")
  target_link_libraries(${name} PRIVATE polder::http)
  set_target_properties(${name} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  polder_program(${name})
endfunction()

set(samples "")
set(count 0)
foreach(page IN LISTS pages)
  file(READ "${page}" rest)
  cmake_path(GET page STEM topic)
  string(MAKE_C_IDENTIFIER "${topic}" topic)
  while(rest MATCHES "```cpp\r?\n(.*)")
    set(rest "${CMAKE_MATCH_1}")
    string(FIND "${rest}" "```" length)
    string(SUBSTRING "${rest}" 0 ${length} sample)
    if(topic STREQUAL "recipes")
      add_recipe("${sample}")
      continue()
    endif()
    string(REGEX MATCHALL "#include <[^>]+>\n" includes "${sample}")
    string(REGEX REPLACE "#include <[^>]+>" "" sample "${sample}")
    math(EXPR count "${count} + 1")
    string(APPEND samples ${includes} "namespace ${topic}_${count} {\n${sample}}\n")
  endwhile()
endforeach()
if(count EQUAL 0)
  message(FATAL_ERROR "The manual has no C++ blocks to compile.")
endif()
file(CONFIGURE OUTPUT samples.cpp @ONLY CONTENT [[
#include <array>
#include <cstdio>
#include <polder/grpc.hpp>
#include <polder/http.hpp>
#include <polder/polder.hpp>
#include <polder/simulation.hpp>
#include <polder/tls.hpp>
#include <polder/websocket.hpp>
#include <string>
#include <vector>
using namespace std::chrono_literals;
@samples@]])
add_library(doc_samples OBJECT "${CMAKE_CURRENT_BINARY_DIR}/samples.cpp")
target_link_libraries(doc_samples PRIVATE polder::grpc polder::posix polder::simulation polder::tls polder::websocket)

# So that the warnings and the linter reach these too. tests/system/package builds them as users do.
set(starter "${PROJECT_SOURCE_DIR}/starter")
add_library(starter_sources OBJECT "${starter}/src/main.cpp" "${starter}/src/service.cpp" "${starter}/test/service_test.cpp")
if(POLDER_TARGET STREQUAL "linux")
  target_sources(starter_sources PRIVATE ../programs/checked_service.cpp)
endif()
target_include_directories(starter_sources PRIVATE "${starter}/src")
target_link_libraries(starter_sources PRIVATE polder::http polder::simulation)
set_target_properties(starter_sources PROPERTIES UNITY_BUILD OFF)
