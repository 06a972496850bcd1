# A library of its own, so that only tests pay for it.
_polder_add_library(simulation network.cpp simulation.cpp sockets.cpp)
target_link_libraries(polder_simulation PUBLIC polder::testing)
_polder_publish_headers(polder_simulation include)
target_include_directories(polder_simulation PRIVATE "$<TARGET_PROPERTY:polder_internals,INTERFACE_INCLUDE_DIRECTORIES>")
