include("${CMAKE_CURRENT_LIST_DIR}/macos.cmake")
