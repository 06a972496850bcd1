set(posix_sources
  files/posix_file.cpp
  posix/calls.cpp
  posix/connections.cpp
  posix/descriptors.cpp
  posix/signals.cpp
  posix/stream_socket.cpp
  posix/udp_socket.cpp
  sockets/socket_address.cpp)
set(wasi_sources files/posix_file.cpp wasi/wasi_backend.cpp)

if(POLDER_TARGET STREQUAL "linux")
  set(host posix)
  target_sources(polder PRIVATE ${posix_sources} epoll/epoll_backend.cpp epoll/make_backend.cpp)

elseif(POLDER_TARGET STREQUAL "wasip1")
  set(host wasip1)
  target_sources(polder PRIVATE ${wasi_sources} wasip1/wasip1_backend.cpp)

elseif(POLDER_TARGET STREQUAL "wasip2")
  set(host wasip2)
  target_sources(polder PRIVATE ${wasi_sources}
    wasip2/conversions.cpp wasip2/tcp.cpp wasip2/udp.cpp wasip2/wasip2_backend.cpp)

else()
  message(FATAL_ERROR "Polder has no backend for the target \"${POLDER_TARGET}\".")
endif()

set_source_files_properties(../runtime/capabilities.cpp TARGET_DIRECTORY polder
  PROPERTIES COMPILE_DEFINITIONS POLDER_HOST=${host})
