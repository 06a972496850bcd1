set(host wasip2)
target_sources(polder PRIVATE ${wasi_sources}
  wasip2/conversions.cpp wasip2/tcp.cpp wasip2/udp.cpp wasip2/wasip2_network.cpp wasip2/wasip2_poller.cpp)
