cmake_minimum_required(VERSION 3.25)

# Polder comes from git if there is a URL, and else from an installed package. It is located before project(),
# which needs its toolchain file.
if(NOT POLDER_GIT_URL AND NOT polder_files)
  set(POLDER_GIT_URL "$ENV{POLDER_GIT_URL}" CACHE STRING "Polder's repository" FORCE)
endif()
set(POLDER_GIT_TAG main CACHE STRING "The commit, tag or branch to take from it")
if(POLDER_GIT_URL)
  include(FetchContent)
  FetchContent_Declare(polder GIT_REPOSITORY "${POLDER_GIT_URL}" GIT_TAG "${POLDER_GIT_TAG}" SOURCE_SUBDIR added-below)
  FetchContent_MakeAvailable(polder)
  set(polder_files "${polder_SOURCE_DIR}")
else()
  find_path(polder_files cmake/polder-program.cmake PATHS /usr/local /usr PATH_SUFFIXES share/polder)
  if(NOT polder_files)
    message(FATAL_ERROR "No Polder found. Set CMAKE_PREFIX_PATH to an unpacked package, or POLDER_GIT_URL to a repository.")
  endif()
endif()
set(CMAKE_TOOLCHAIN_FILE "${polder_files}/cmake/toolchain.cmake" CACHE FILEPATH "")

project(mailbox CXX)

if(POLDER_GIT_URL)
  set(POLDER_BUILD_TLS OFF) # Nothing is fetched for a component that is off.
  set(POLDER_BUILD_WEBSOCKET OFF)
  add_subdirectory("${polder_SOURCE_DIR}" "${polder_BINARY_DIR}")
else()
  find_package(polder 0.3 REQUIRED COMPONENTS http simulation)
endif()

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")

add_library(service STATIC src/service.cpp)
target_include_directories(service PUBLIC src)
target_link_libraries(service PUBLIC polder::http)

add_executable(mailbox src/main.cpp)
target_link_libraries(mailbox PRIVATE service)
polder_program(mailbox WEB_FILES web/index.html web/page.js)

if(POLDER_TARGET STREQUAL "web")
  add_custom_target(bridge ALL COMMAND npm pack --silent "${polder_files}/web/bridge" VERBATIM)
endif()

if(NOT CMAKE_CROSSCOMPILING)
  enable_testing()
  add_executable(service_test test/service_test.cpp)
  target_link_libraries(service_test PRIVATE service polder::simulation)
  polder_program(service_test)
  add_test(NAME service COMMAND service_test)
endif()
