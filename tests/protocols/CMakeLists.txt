if(NOT TARGET polder::tls OR NOT TARGET polder::websocket)
  return()
endif()

add_custom_command(OUTPUT certificates.cpp DEPENDS certificates.cmake tls_chains.cmake VERBATIM
  COMMAND "${CMAKE_COMMAND}" "-DSOURCE=${CMAKE_CURRENT_BINARY_DIR}/certificates.cpp"
          "-DFOLDER=${CMAKE_CURRENT_BINARY_DIR}/certificates" -P "${CMAKE_CURRENT_SOURCE_DIR}/certificates.cmake")

set(sources client codecs exchange files forms grpc http2 http2_recovery idle limits middleware reverse_proxy room server tls
  tls_handshake tls_trust websocket websocket_extras)
list(TRANSFORM sources APPEND _test.cpp)
add_library(test_certificates STATIC certificates.cpp)
target_link_libraries(test_certificates PRIVATE polder::polder) # For its compiler flags.
add_suite(protocol_suite ${sources})
target_link_libraries(protocol_suite PRIVATE test_certificates polder::grpc polder::tls polder::websocket)
# Some tests need a peer that does what Polder never would.
target_link_libraries(protocol_suite PRIVATE polder::openssl polder::protocol_support)

add_executable(tls_peer tls_peer.cpp)
target_link_libraries(tls_peer PRIVATE polder::tls polder_internals)
polder_program(tls_peer OPTIMISE -O0)

add_executable(grpc_interop interop/client.cpp interop/main.cpp interop/server.cpp)
target_link_libraries(grpc_interop PRIVATE polder::grpc)
polder_program(grpc_interop OPTIMISE -O0)
