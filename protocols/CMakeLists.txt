option(POLDER_BUILD_PROTOCOLS "The default of POLDER_BUILD_HTTP, POLDER_BUILD_WEBSOCKET and POLDER_BUILD_TLS" ON)
foreach(choice POLDER_BUILD_HTTP POLDER_BUILD_WEBSOCKET POLDER_BUILD_TLS)
  if(NOT DEFINED ${choice}) # Not cached, so that it goes on following the default.
    set(${choice} ${POLDER_BUILD_PROTOCOLS})
  endif()
endforeach()
if(NOT (POLDER_BUILD_HTTP OR POLDER_BUILD_WEBSOCKET OR POLDER_BUILD_TLS))
  return()
endif()
enable_language(C)

_polder_add_library(protocol_support support/admission_queue.cpp support/host.cpp support/utf8.cpp)
if(NOT POLDER_IS_NATIVE)
  set_source_files_properties(support/utf8.cpp PROPERTIES COMPILE_OPTIONS -msimd128)
endif()
target_include_directories(polder_protocol_support PUBLIC "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}>")
target_link_libraries(polder_protocol_support PUBLIC polder::polder)
if(WIN32)
  target_link_libraries(polder_protocol_support PRIVATE bcrypt)
endif()

function(_polder_add_protocol name)
  list(TRANSFORM ARGN PREPEND ${name}/)
  _polder_add_library(${name} ${ARGN})
  _polder_publish_headers(polder_${name} ${name}/include)
  target_link_libraries(polder_${name} PUBLIC polder::polder PRIVATE polder_protocol_support)
endfunction()

if(POLDER_BUILD_HTTP OR POLDER_BUILD_WEBSOCKET)
  include(http/libraries.cmake)
  _polder_add_protocol(http
    client/client.cpp client/connect.cpp client/fetch.cpp client/pool.cpp client/proxies.cpp client/upload.cpp
    handlers/access_log.cpp handlers/compression.cpp handlers/conditions.cpp handlers/content_types.cpp
    handlers/cors.cpp handlers/events.cpp handlers/files.cpp handlers/form.cpp handlers/limits.cpp handlers/metrics.cpp
    handlers/multipart.cpp handlers/proxy_paths.cpp handlers/reverse_proxy.cpp handlers/router.cpp
    http1/client.cpp http1/connection.cpp http1/message_reader.cpp http1/server_wire.cpp http1/syntax.cpp
    http2/client.cpp http2/events.cpp http2/flow_control.cpp http2/server.cpp http2/session.cpp
    message/bodies.cpp message/dates.cpp message/gzip.cpp message/headers.cpp message/held_output.cpp message/output.cpp
    message/parameters.cpp message/status.cpp message/url.cpp
    server/body_memory.cpp server/call.cpp server/cookies.cpp server/failure_fields.cpp server/wire_exchange.cpp server/request.cpp
    server/response.cpp server/service.cpp serve.cpp)
  target_link_libraries(polder_http PRIVATE polder::nghttp2 polder::z)
  # In two objects, so that a program which only serves links no client.
  set_target_properties(polder_http PROPERTIES UNITY_BUILD_MODE GROUP)
  get_target_property(sources polder_http SOURCES)
  set_source_files_properties(${sources} PROPERTIES UNITY_GROUP server)
  list(FILTER sources INCLUDE REGEX "client|access_log|compression|gzip|metrics|proxy")
  set_source_files_properties(${sources} PROPERTIES UNITY_GROUP client)
  if(POLDER_TARGET STREQUAL "wasihttp")
    set(sources http/wasihttp/bodies.cpp http/wasihttp/client.cpp http/wasihttp/server.cpp http/wasihttp/values.cpp)
    target_sources(polder_http PRIVATE ${sources})
    set_source_files_properties(${sources} PROPERTIES
      COMPILE_OPTIONS "-isystem${PROJECT_BINARY_DIR}/bindings" INCLUDE_DIRECTORIES "${PROJECT_SOURCE_DIR};${PROJECT_SOURCE_DIR}/wasm")
  else()
    target_sources(polder_http PRIVATE http/host/no_host_http.cpp)
  endif()

  _polder_add_protocol(grpc answer.cpp client.cpp fields.cpp messages.cpp server.cpp)
  target_link_libraries(polder_grpc PUBLIC polder::http)
endif()

if(POLDER_BUILD_WEBSOCKET)
  _polder_add_protocol(websocket extensions.cpp frames.cpp handshake.cpp room.cpp sender.cpp socket.cpp)
  target_link_libraries(polder_websocket PUBLIC polder::http)
  if(NOT POLDER_IS_NATIVE)
    target_compile_options(polder_websocket PRIVATE -msimd128)
  endif()
endif()

if(POLDER_BUILD_TLS)
  include(tls/openssl/openssl.cmake)
  _polder_add_protocol(tls admission.cpp certificate.cpp client.cpp connection.cpp context.cpp der.cpp engine.cpp
    handshake.cpp identity.cpp library.cpp pem.cpp policy.cpp resumption.cpp roots.cpp server.cpp verification.cpp)
  target_link_libraries(polder_tls PRIVATE polder::openssl)
  target_compile_definitions(polder_tls PRIVATE OPENSSL_NO_DEPRECATED=)
  if(WIN32)
    target_sources(polder_tls PRIVATE tls/system_trust/windows.cpp)
    set_source_files_properties(tls/system_trust/windows.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
    target_link_libraries(polder_tls PRIVATE crypt32)
  elseif(APPLE)
    target_sources(polder_tls PRIVATE tls/system_trust/macos.cpp)
  else()
    target_sources(polder_tls PRIVATE tls/system_trust/none.cpp)
  endif()
endif()
