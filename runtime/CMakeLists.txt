set(sources
  capabilities.cpp
  contract/backend.cpp
  error.cpp
  fatal.cpp
  io/buffered_reader.cpp
  io/file.cpp
  io/host_stream.cpp
  io/memory_stream.cpp
  io/poll_desc.cpp
  io/stream.cpp
  io/turn.cpp
  io/watches.cpp
  net/address.cpp
  net/dial.cpp
  net/endpoint.cpp
  net/names.cpp
  net/serve.cpp
  net/sockets.cpp
  scheduler/blocking.cpp
  scheduler/fiber.cpp
  scheduler/group.cpp
  scheduler/idle_workers.cpp
  scheduler/monitor.cpp
  scheduler/processor.cpp
  scheduler/runtime.cpp
  scheduler/scheduler.cpp
  scheduler/scheduler_views.cpp
  scheduler/spin_lock.cpp
  scheduler/stack_pool.cpp
  scheduler/this_fiber.cpp
  scheduler/thread_pool.cpp
  scheduler/time.cpp
  scheduler/timer_heap.cpp
  scheduler/wait.cpp
  scheduler/worker.cpp
  sync/channel.cpp
  sync/sync.cpp)
target_sources(polder PRIVATE ${sources})
set_source_files_properties(${sources} TARGET_DIRECTORY polder PROPERTIES UNITY_GROUP runtime)

# tools/gdb/polder.py needs the types that these two files see, in optimised builds too.
if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  set_source_files_properties(scheduler/scheduler_views.cpp ../native/context.cpp TARGET_DIRECTORY polder PROPERTIES
    COMPILE_OPTIONS "-g;$<$<CXX_COMPILER_ID:Clang>:-fstandalone-debug>")
endif()
