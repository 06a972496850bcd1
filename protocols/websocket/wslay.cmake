# Defines polder::wslay.
if(NOT POLDER_WSLAY_DIR AND POLDER_IS_NATIVE)
  find_path(POLDER_WSLAY_INCLUDE_DIR wslay/wslay.h)
endif()
if(NOT POLDER_WSLAY_DIR AND POLDER_WSLAY_INCLUDE_DIR)
  _polder_import_library(wslay)
endif()
if(TARGET polder::wslay)
  target_include_directories(polder::wslay INTERFACE "${POLDER_WSLAY_INCLUDE_DIR}")
  set_property(GLOBAL APPEND PROPERTY POLDER_SYSTEM_DEPENDENCIES "_polder_require_library(wslay)")
  return()
endif()

if(NOT POLDER_WSLAY_DIR)
  _polder_fetch(POLDER_WSLAY_DIR wslay GIT_REPOSITORY https://github.com/tatsuhiro-t/wslay.git GIT_TAG release-1.1.1
    GIT_SHALLOW TRUE)
endif()
_polder_add_third_party(wslay "${POLDER_WSLAY_DIR}/COPYING"
  "${POLDER_WSLAY_DIR}/lib/wslay_frame.c" "${POLDER_WSLAY_DIR}/lib/wslay_net.c")
target_include_directories(polder_wslay SYSTEM PUBLIC "$<BUILD_INTERFACE:${POLDER_WSLAY_DIR}/lib/includes>")
target_compile_definitions(polder_wslay PUBLIC WSLAY_VERSION="1.1.1"
  PRIVATE $<IF:$<BOOL:${WIN32}>,HAVE_WINSOCK2_H,HAVE_ARPA_INET_H>
          $<$<STREQUAL:${CMAKE_C_BYTE_ORDER},BIG_ENDIAN>:WORDS_BIGENDIAN>)
if(WIN32)
  target_link_libraries(polder_wslay PRIVATE ws2_32)
endif()
