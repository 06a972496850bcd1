option(POLDER_BUILD_PROTOCOLS "Build HTTP, WebSocket and TLS, and get their dependencies" ON)
if(NOT POLDER_BUILD_PROTOCOLS)
  return()
endif()

enable_language(C)
include(dependencies.cmake)

add_library(polder_protocol_support STATIC EXCLUDE_FROM_ALL support/host.cpp)
target_include_directories(polder_protocol_support PUBLIC "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}>")
target_link_libraries(polder_protocol_support PUBLIC polder::polder PRIVATE "$<$<BOOL:${WIN32}>:bcrypt;crypt32>")

# add_protocol(NAME SOURCE...) makes polder::NAME, which is built only for programs that link it.
function(add_protocol name)
  list(TRANSFORM ARGN PREPEND ${name}/)
  add_library(polder_${name} STATIC EXCLUDE_FROM_ALL ${ARGN})
  add_library(polder::${name} ALIAS polder_${name})
  target_include_directories(polder_${name} PUBLIC "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/${name}/include>")
  target_link_libraries(polder_${name} PUBLIC polder::polder PRIVATE polder_protocol_support)
endfunction()

add_protocol(http client.cpp conditions.cpp connection.cpp dates.cpp events.cpp exchange.cpp files.cpp headers.cpp message_reader.cpp output.cpp
  pool.cpp responder.cpp router.cpp server.cpp status.cpp url.cpp)
target_link_libraries(polder_http PRIVATE polder_beast)

add_protocol(websocket frames.cpp handshake.cpp socket.cpp)
target_link_libraries(polder_websocket PUBLIC polder::http PRIVATE polder_beast polder_wslay)

add_protocol(tls certificates.cpp connection.cpp endpoints.cpp library.cpp)
target_link_libraries(polder_tls PRIVATE polder_mbedtls)
