# Helpers for users' tests. Their GoogleTest comes from them.
add_library(polder_testing INTERFACE)
add_library(polder::testing ALIAS polder_testing)
target_include_directories(polder_testing INTERFACE "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>")
target_link_libraries(polder_testing INTERFACE polder)
