set(posix_sources
  files/posix_file.cpp
  posix/adoption.cpp
  posix/calls.cpp
  posix/connections.cpp
  posix/descriptor_numbers.cpp
  posix/descriptors.cpp
  posix/processes.cpp
  posix/signals.cpp
  posix/splice_pipe.cpp
  posix/stream_socket.cpp
  posix/udp_socket.cpp
  sockets/socket_address.cpp
  sockets/socket_setup.cpp)
if(POLDER_TARGET STREQUAL "linux")
  list(APPEND posix_sources posix/linux_spawn.cpp)
else()
  list(APPEND posix_sources posix/spawn.cpp)
endif()
set(shared_sources ${posix_sources})
list(FILTER shared_sources EXCLUDE REGEX "^files/")
set_source_files_properties(${shared_sources} TARGET_DIRECTORY polder PROPERTIES UNITY_GROUP posix)
set(wasi_sources files/posix_file.cpp wasi/wasi_poller.cpp wasi/wasi_stream.cpp)

# Each target's file adds its sources, and sets `host` to its column in the table of capabilities.
include(targets/${POLDER_TARGET}.cmake OPTIONAL RESULT_VARIABLE found)
if(NOT found)
  message(FATAL_ERROR "Polder has no backend for the target \"${POLDER_TARGET}\".")
endif()
if(NOT host STREQUAL "web")
  target_sources(polder PRIVATE browser/no_page.cpp)
endif()

set_source_files_properties(../runtime/base/capabilities.cpp TARGET_DIRECTORY polder
  PROPERTIES COMPILE_DEFINITIONS POLDER_HOST=${host})

add_subdirectory(simulation)
