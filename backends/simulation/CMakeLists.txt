# A library of its own, so that only tests pay for it.
add_library(polder_simulation STATIC network.cpp simulation.cpp sockets.cpp)
add_library(polder::simulation ALIAS polder_simulation)
target_link_libraries(polder_simulation PUBLIC polder::testing)
target_include_directories(polder_simulation PUBLIC "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>")
target_include_directories(polder_simulation PRIVATE "$<TARGET_PROPERTY:polder_internals,INTERFACE_INCLUDE_DIRECTORIES>")
