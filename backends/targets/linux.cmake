set(host posix)
target_sources(polder PRIVATE ${posix_sources} epoll/epoll_backend.cpp epoll/make_backend.cpp)
