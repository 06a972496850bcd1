if(WIN32) # It has no BSD sockets.
  return()
endif()
enable_language(C)
add_executable(bsd_echo bsd_echo.c bsd_echo_main.cpp)
target_link_libraries(bsd_echo PRIVATE polder::posix)
polder_program(bsd_echo)
