# Helpers for users' tests. Their GoogleTest comes from them.
_polder_add_library(testing)
_polder_publish_headers(polder_testing include)
target_link_libraries(polder_testing INTERFACE polder)
