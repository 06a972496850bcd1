set(host windows)
target_sources(polder PRIVATE
  files/windows_file.cpp
  iocp/completion_port.cpp
  iocp/iocp_network.cpp
  iocp/queued_streams.cpp
  iocp/readiness.cpp
  iocp/socket.cpp
  iocp/tcp.cpp
  iocp/udp.cpp
  sockets/socket_address.cpp
  sockets/socket_setup.cpp
  system/win32.cpp)
target_link_libraries(polder PRIVATE iphlpapi ntdll winmm ws2_32)

set(windows_definitions NOMINMAX=1 WIN32_LEAN_AND_MEAN _WIN32_WINNT=0x0A00)
target_compile_definitions(polder PRIVATE ${windows_definitions})
target_compile_definitions(polder_internals INTERFACE ${windows_definitions})
