set(host wasip3)
include(waitables/bindings.cmake)
target_sources(polder PRIVATE files/posix_file.cpp)
_polder_add_wasi_bindings("wasi:sockets/types@0.3.0=sockets;wasi:sockets/ip-name-lookup@0.3.0=lookup"
  wasip3/conversions.cpp wasip3/tcp.cpp wasip3/udp.cpp wasip3/wasip3_network.cpp)
