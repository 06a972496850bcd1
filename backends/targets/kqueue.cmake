# For tests only: the backend of macOS and FreeBSD on Linux, over an imitation of kqueue.
include("${CMAKE_CURRENT_LIST_DIR}/macos.cmake")
set(shim "${PROJECT_SOURCE_DIR}/tests/ports/kqueue_shim")
target_sources(polder PRIVATE "${shim}/kqueue_shim.cpp")
set_source_files_properties(kqueue/kqueue_backend.cpp TARGET_DIRECTORY polder PROPERTIES INCLUDE_DIRECTORIES "${shim}")
target_link_options(polder INTERFACE LINKER:--wrap=close)
