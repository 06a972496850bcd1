# For `./dev test libraries` and `more-libraries`, which install the libraries, or name their sources.
if(POLDER_HAS_GLIBC)
  foreach(program library_clients grpc_clients)
    add_executable(${program} library_clients.cpp)
    target_link_libraries(${program} PRIVATE polder::posix libhiredis.a curl pq) # One is static, and two are shared.
    polder_program(${program})
  endforeach()
  target_compile_definitions(grpc_clients PRIVATE WITH_GRPC)
  target_link_libraries(grpc_clients PRIVATE grpc++ grpc gpr absl_synchronization)
  add_executable(protobuf_messages protobuf_messages.cpp)
  target_link_libraries(protobuf_messages PRIVATE polder::grpc protobuf)
  polder_program(protobuf_messages)
  set_target_properties(grpc_clients PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  add_executable(postgres_recipe postgres_recipe.cpp)
  find_package(PostgreSQL)
  target_include_directories(postgres_recipe SYSTEM PRIVATE ${PostgreSQL_INCLUDE_DIR})
  target_link_libraries(postgres_recipe PRIVATE polder::posix pq)
  polder_program(postgres_recipe)

  # So that the linter reaches these too. tests/system/sdk builds them as users do.
  add_library(sdk_samples OBJECT ../../system/sdk/programs/signalled.cpp ../../system/sdk/programs/vite/store.cpp)
  target_include_directories(sdk_samples SYSTEM PRIVATE /usr/include/hiredis)
  target_link_libraries(sdk_samples PRIVATE polder::http polder::posix)
  set_target_properties(sdk_samples PROPERTIES UNITY_BUILD OFF)
endif()
if(NOT POLDER_CURL_DIR)
  return()
endif()

enable_language(C)
set(hiredis_sources alloc.c async.c hiredis.c net.c read.c sds.c)
list(TRANSFORM hiredis_sources PREPEND "${POLDER_HIREDIS_DIR}/")
add_library(hiredis STATIC ${hiredis_sources})
file(GLOB hiredis_headers "${POLDER_HIREDIS_DIR}/*.h")
file(COPY ${hiredis_headers} DESTINATION include/hiredis)
target_include_directories(hiredis SYSTEM INTERFACE "${CMAKE_CURRENT_BINARY_DIR}/include")

file(GLOB_RECURSE curl_sources "${POLDER_CURL_DIR}/lib/*.c")
add_library(curl STATIC ${curl_sources})
target_include_directories(curl SYSTEM PUBLIC "${POLDER_CURL_DIR}/include" PRIVATE "${POLDER_CURL_DIR}/lib")
# The answers to its configuration's questions.
set(present ARPA_INET_H BOOL_T FCNTL FCNTL_H FCNTL_O_NONBLOCK FREEADDRINFO GETADDRINFO GETADDRINFO_THREADSAFE GETPEERNAME
  GETSOCKNAME GETTIMEOFDAY LONGLONG NETDB_H NETINET_IN_H NETINET_TCP_H POLL POLL_H RECV SELECT SEND SOCKET STDBOOL_H
  STRINGS_H STRUCT_SOCKADDR_STORAGE STRUCT_TIMEVAL SYS_SELECT_H SYS_SOCKET_H SYS_STAT_H SYS_TIME_H SYS_TYPES_H UNISTD_H)
list(TRANSFORM present PREPEND HAVE_)
target_compile_definitions(curl PRIVATE ${present} BUILDING_LIBCURL HTTP_ONLY CURL_DISABLE_NETRC CURL_DISABLE_SOCKETPAIR
  CURL_OS="wasm32" SIZEOF_CURL_OFF_T=8 SIZEOF_INT=4 SIZEOF_LONG=4 SIZEOF_OFF_T=8 SIZEOF_SIZE_T=4 SIZEOF_TIME_T=8)

foreach(library curl hiredis)
  target_link_libraries(${library} PUBLIC polder::posix)
  target_compile_options(${library} PRIVATE -w)
  set_target_properties(${library} PROPERTIES UNITY_BUILD OFF EXPORT_COMPILE_COMMANDS OFF)
endforeach()

add_executable(library_clients library_clients.cpp)
target_link_libraries(library_clients PRIVATE curl hiredis)
polder_program(library_clients)
