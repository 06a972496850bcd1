# Built from source, since it must suit each target. Debian's `googletest` package puts it here.
find_path(POLDER_GOOGLETEST_DIR src/gtest-all.cc HINTS ENV POLDER_GOOGLETEST_DIR
  PATHS /usr/src/googletest/googletest NO_CMAKE_FIND_ROOT_PATH)
if(NOT POLDER_GOOGLETEST_DIR)
  include(FetchContent)
  FetchContent_Declare(googletest GIT_REPOSITORY https://github.com/google/googletest.git
    GIT_TAG 58d77fa8070e8cec2dc1ed015d66b454c8d78850 SOURCE_SUBDIR no-cmake) # 1.12.1
  FetchContent_MakeAvailable(googletest)
  set(POLDER_GOOGLETEST_DIR "${googletest_SOURCE_DIR}/googletest")
endif()
add_library(googletest STATIC "${POLDER_GOOGLETEST_DIR}/src/gtest-all.cc")
target_compile_features(googletest PUBLIC cxx_std_23)
target_include_directories(googletest SYSTEM PUBLIC "${POLDER_GOOGLETEST_DIR}/include" PRIVATE "${POLDER_GOOGLETEST_DIR}")
target_compile_options(googletest PRIVATE -w)
set_target_properties(googletest PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
if(NOT POLDER_IS_NATIVE)
  target_compile_definitions(googletest PUBLIC GTEST_HAS_PTHREAD=0 GTEST_HAS_STREAM_REDIRECTION=0 GTEST_HAS_POSIX_RE=0)
endif()
if(WASI)
  # GoogleTest 1.12 refers to a few calls that WASI lacks, in features that these tests do not use.
  target_compile_definitions(googletest PRIVATE _WASI_EMULATED_SIGNAL)
  target_link_libraries(googletest PUBLIC wasi-emulated-signal)
endif()

# Tests are most of the code to compile, and gain little from more than this.
if(CMAKE_CXX_FLAGS_RELEASE MATCHES "-O2" AND NOT CMAKE_INTERPROCEDURAL_OPTIMIZATION AND NOT MSVC)
  string(REPLACE "-O2" "-O1" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")
endif()

add_library(test_support OBJECT support/support.cpp)
target_link_libraries(test_support PUBLIC googletest polder::simulation polder_internals)

# On wasm, optimising after Asyncify would take most of a minute for each. The examples cover that.
function(add_suite name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE test_support)
  polder_program(${name} OPTIMISE -O0)
  if(NOT CMAKE_CROSSCOMPILING)
    add_test(NAME ${name} COMMAND ${name} --gtest_brief=1)
  endif()
endfunction()

set(sources borders buffered_reader cancellation channels conformance datagrams_and_pipes fibers files jumps lifetimes names
  poll_desc properties rate_limiter scheduler serve simulation sync tcp timeline timers toolbox values watcher)
if(NOT POLDER_IS_NATIVE) # Natively it comes with the switching tests.
  list(APPEND sources exceptions)
endif()
list(TRANSFORM sources REPLACE ".+" "suite/\\0_test.cpp")
add_suite(suite ${sources})

if(POLDER_IS_NATIVE)
  add_library(switching_tests OBJECT native/switching_test.cpp suite/exceptions_test.cpp)
  target_link_libraries(switching_tests PRIVATE test_support)
  target_link_libraries(suite PRIVATE switching_tests)
  target_sources(suite PRIVATE native/adoption_test.cpp native/blocking_test.cpp native/threads_test.cpp)
  # On their own too, for the builds that check only how the compiler treats a switch.
  add_suite(switching_suite $<TARGET_OBJECTS:switching_tests>)
endif()
if(POLDER_IS_NATIVE AND UNIX)
  target_sources(suite PRIVATE native/posix_test.cpp native/process_test.cpp)
endif()
if(POLDER_TARGET STREQUAL "linux")
  add_suite(linux_suite linux/kernel_faults_test.cpp linux/processors_test.cpp)
  target_link_options(linux_suite PRIVATE LINKER:--wrap=recv)
  add_suite(allocation_suite linux/allocations_test.cpp support/failing_allocations.cpp)
  if(TARGET polder::http)
    target_sources(allocation_suite PRIVATE linux/http_allocations_test.cpp)
    target_link_libraries(allocation_suite PRIVATE polder::http)
  endif()
  add_executable(process_scenarios programs/process_scenarios.cpp)
  target_link_options(process_scenarios PRIVATE LINKER:--wrap=madvise)
  polder_program(process_scenarios)
  if(POLDER_HAS_LIBURING)
    target_sources(linux_suite PRIVATE linux/uring_test.cpp)
    target_link_options(linux_suite PRIVATE LINKER:--wrap=io_uring_queue_init_params)
  endif()
endif()

if(POLDER_TARGET STREQUAL "linux" AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND NOT CMAKE_CROSSCOMPILING)
  add_subdirectory(interleavings)
endif()

add_executable(scenarios programs/scenarios.cpp)
polder_program(scenarios OPTIMISE -O0)

if(TARGET polder::http AND NOT POLDER_TARGET STREQUAL "wasip1") # It cannot dial.
  add_executable(soak soak/soak.cpp)
  target_link_libraries(soak PRIVATE polder::http polder_internals)
  polder_program(soak OPTIMISE -O0)
endif()
if(TARGET soak AND POLDER_TARGET STREQUAL "linux")
  target_sources(soak PRIVATE soak/failing_calls.cpp)
  target_link_options(soak PRIVATE LINKER:--wrap=accept4,--wrap=connect,--wrap=recv,--wrap=send,--wrap=sendmsg)
endif()

if(TARGET polder::http AND POLDER_TARGET STREQUAL "wasihttp")
  add_executable(service_scenarios programs/service_scenarios.cpp)
  target_link_libraries(service_scenarios PRIVATE polder::http)
  polder_program(service_scenarios OPTIMISE -O0)
endif()

add_subdirectory(ports)
add_subdirectory(posix)
add_subdirectory(protocols)
add_subdirectory(wasm)
add_subdirectory(web)

if(TARGET protocol_suite)
  add_subdirectory(docs)
  target_sources(protocol_suite PRIVATE simulated/services_test.cpp)
  set_source_files_properties(simulated/services_test.cpp TARGET_DIRECTORY protocol_suite PROPERTIES
    SKIP_UNITY_BUILD_INCLUSION ON)
endif()
if(POLDER_BUILD_FUZZERS)
  add_executable(fuzz fuzz/fuzz.cpp)
  target_link_libraries(fuzz PRIVATE polder::http polder::simulation polder_internals -fsanitize=fuzzer)
endif()
