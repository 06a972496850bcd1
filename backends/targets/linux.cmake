set(host posix)
target_sources(polder PRIVATE ${posix_sources} epoll/epoll_backend.cpp linux/choose_poller.cpp)

# The static library comes first, so that programs which never choose io_uring need nothing installed.
find_library(POLDER_LIBURING NAMES liburing.a uring)
include(CheckCXXSymbolExists)
if(POLDER_LIBURING AND NOT CMAKE_CROSSCOMPILING)
  check_cxx_symbol_exists(IORING_SETUP_DEFER_TASKRUN liburing.h POLDER_HAS_LIBURING) # New in 2.3.
endif()
if(POLDER_HAS_LIBURING)
  target_sources(polder PRIVATE uring/uring_backend.cpp uring/uring_socket.cpp)
  target_link_libraries(polder PRIVATE "${POLDER_LIBURING}")
  set_source_files_properties(linux/choose_poller.cpp TARGET_DIRECTORY polder
    PROPERTIES COMPILE_DEFINITIONS POLDER_HAS_LIBURING)
endif()
