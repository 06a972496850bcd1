# For tests only: the backend of macOS and FreeBSD on Linux. tests/ports adds an imitation of kqueue.
include("${CMAKE_CURRENT_LIST_DIR}/macos.cmake")
