set(host posix)
target_sources(polder PRIVATE ${posix_sources} epoll/epoll_poller.cpp linux/choose_poller.cpp)

_polder_import_library(uring)
include(CheckCXXSymbolExists)
find_path(POLDER_URING_INCLUDE_DIR liburing.h)
if(TARGET polder::uring AND POLDER_URING_INCLUDE_DIR AND NOT CMAKE_CROSSCOMPILING)
  target_include_directories(polder::uring INTERFACE "${POLDER_URING_INCLUDE_DIR}")
  set(CMAKE_REQUIRED_INCLUDES "${POLDER_URING_INCLUDE_DIR}")
  check_cxx_symbol_exists(IORING_SETUP_DEFER_TASKRUN liburing.h POLDER_HAS_LIBURING) # New in 2.3.
endif()
if(POLDER_HAS_LIBURING)
  target_sources(polder PRIVATE uring/ring.cpp uring/uring_poller.cpp uring/uring_socket.cpp)
  target_link_libraries(polder PRIVATE polder::uring)
  set_property(GLOBAL APPEND PROPERTY POLDER_SYSTEM_DEPENDENCIES "_polder_require_library(uring)")
  set_source_files_properties(linux/choose_poller.cpp TARGET_DIRECTORY polder
    PROPERTIES COMPILE_DEFINITIONS POLDER_HAS_LIBURING)
endif()
