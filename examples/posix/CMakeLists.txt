if(WIN32) # It has no BSD sockets.
  return()
endif()
enable_language(C)
add_executable(bsd_echo bsd_echo.c bsd_echo_main.cpp)
target_link_libraries(bsd_echo PRIVATE polder::posix)
polder_program(bsd_echo)

if(PostgreSQL_FOUND AND POLDER_HAS_GLIBC AND TARGET polder::websocket)
  add_executable(locker locker.cpp)
  target_link_libraries(locker PRIVATE polder::grpc polder::posix polder::websocket PostgreSQL::PostgreSQL)
  polder_program(locker)
endif()
