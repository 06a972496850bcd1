set(host posix)
target_sources(polder PRIVATE ${posix_sources} kqueue/kqueue_poller.cpp)
