target_sources(polder PRIVATE context.cpp threads.cpp)
target_include_directories(polder_internals INTERFACE .)
if(UNIX)
  target_sources(polder PRIVATE posix/process.cpp posix/stacks.cpp)
endif()

# Stack probes make a large frame touch every page on its way down, so that it cannot leap over the guard.
# Windows' compilers always emit them.
if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  target_sources(polder PRIVATE linux/cpu_quota.cpp)
  target_compile_options(polder PUBLIC -fstack-clash-protection)
  # Lazy binding saves every vector register on the caller's stack, which costs a fiber a second page.
  target_link_options(polder INTERFACE LINKER:-z,now)
elseif(CMAKE_SYSTEM_NAME STREQUAL "FreeBSD")
  target_compile_options(polder PUBLIC -fstack-clash-protection)
elseif(APPLE)
  target_compile_options(polder PUBLIC $<$<CXX_COMPILER_ID:AppleClang>:-fstack-check>)
elseif(WIN32)
  target_sources(polder PRIVATE windows/stacks.cpp windows/process.cpp)
  if(MSVC)
    # /GT stops the optimiser from keeping a thread-local's address across a call.
    target_compile_options(polder PUBLIC /utf-8 $<$<CXX_COMPILER_ID:MSVC>:/GT /Zc:preprocessor>)
  endif()
endif()

find_package(Threads REQUIRED)
include(boost-context.cmake)
target_link_libraries(polder PRIVATE Boost::context Threads::Threads)
