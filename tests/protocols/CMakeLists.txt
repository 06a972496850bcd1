if(NOT TARGET polder::tls OR NOT TARGET polder::websocket)
  return()
endif()

add_custom_command(OUTPUT certificates.cpp DEPENDS certificates.cmake VERBATIM
  COMMAND "${CMAKE_COMMAND}" "-DSOURCE=${CMAKE_CURRENT_BINARY_DIR}/certificates.cpp"
          "-DFOLDER=${CMAKE_CURRENT_BINARY_DIR}/certificates" -P "${CMAKE_CURRENT_SOURCE_DIR}/certificates.cmake")

add_suite(protocol_suite certificates.cpp client_test.cpp files_test.cpp server_test.cpp tls_test.cpp websocket_test.cpp)
target_link_libraries(protocol_suite PRIVATE polder::http polder::tls polder::websocket)
