set(host wasip1)
target_sources(polder PRIVATE ${wasi_sources} wasip1/wasip1_network.cpp)
