target_sources(polder PRIVATE context.cpp threads.cpp)
target_include_directories(polder_internals INTERFACE .)

if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  target_sources(polder PRIVATE posix/stacks.cpp linux/cpu_quota.cpp linux/process.cpp)
  # A large frame then touches every page on its way down, and so cannot leap over the guard.
  target_compile_options(polder PUBLIC -fstack-clash-protection)
  # Lazy binding saves every vector register on the caller's stack, which costs a fiber a second page.
  target_link_options(polder INTERFACE LINKER:-z,now)
endif()

find_package(Threads REQUIRED)
if(NOT DEFINED Boost_USE_STATIC_LIBS)
  set(Boost_USE_STATIC_LIBS ON)
endif()
find_package(Boost 1.74 CONFIG REQUIRED COMPONENTS context)
target_link_libraries(polder PRIVATE Boost::context Threads::Threads)
