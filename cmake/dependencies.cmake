# Each dependency comes from the folder that its variable names (in CMake or in the environment), or else
# from an installed package, or else from a pinned release.
include(FetchContent)
foreach(name POLDER_BOOST_CONTEXT_DIR POLDER_BOOST_INCLUDE_DIR POLDER_OPENSSL_DIR POLDER_NGHTTP2_DIR POLDER_ZLIB_DIR)
  if(NOT ${name} AND NOT "$ENV{${name}}" STREQUAL "")
    set(${name} "$ENV{${name}}" CACHE PATH "" FORCE)
  endif()
endforeach()

function(_polder_fetch variable name)
  message(STATUS "Polder: found no ${name}, so fetching it. To use a copy of your own, set ${variable}.")
  FetchContent_Declare(polder_${name} ${ARGN} SOURCE_SUBDIR no-cmake)
  FetchContent_MakeAvailable(polder_${name})
  set(${variable} "${polder_${name}_SOURCE_DIR}" PARENT_SCOPE)
endfunction()

macro(_polder_fetch_boost variable)
  _polder_fetch(${variable} boost
    URL https://archives.boost.io/release/1.81.0/source/boost_1_81_0.tar.bz2
    URL_HASH SHA256=71feeed900fbccca04a3b4f2f84a7c217186f28a940ed8b7ed4725986baf99fa)
endmacro()

# Defines polder_boost_headers. The build machine's own serve any target.
function(_polder_need_boost_headers)
  if(TARGET polder_boost_headers)
    return()
  endif()
  if(NOT TARGET Boost::headers) # The program's own Boost comes first.
    find_package(Boost CONFIG QUIET)
  endif()
  set(own "")
  if(TARGET Boost::headers)
    get_target_property(own Boost::headers INTERFACE_INCLUDE_DIRECTORIES)
  endif()
  find_path(POLDER_BOOST_INCLUDE_DIR boost/context/detail/fcontext.hpp HINTS ${own}
    PATHS /usr/local/include /opt/homebrew/include /usr/include NO_CMAKE_FIND_ROOT_PATH)
  if(NOT POLDER_BOOST_INCLUDE_DIR)
    _polder_fetch_boost(POLDER_BOOST_INCLUDE_DIR)
  endif()
  set(folder "${POLDER_BOOST_INCLUDE_DIR}")
  if(CMAKE_CROSSCOMPILING AND CMAKE_HOST_UNIX) # The C library's headers beside them would not.
    set(folder "${PROJECT_BINARY_DIR}/boost-headers")
    file(MAKE_DIRECTORY "${folder}")
    file(CREATE_LINK "${POLDER_BOOST_INCLUDE_DIR}/boost" "${folder}/boost" SYMBOLIC)
  endif()
  add_library(polder_boost_headers INTERFACE)
  target_include_directories(polder_boost_headers SYSTEM INTERFACE "$<BUILD_INTERFACE:${folder}>")
endfunction()

# A dependency's sources, compiled directly since their own build files assume a hosted system.
function(_polder_add_third_party name licence)
  _polder_add_library(${name} ${ARGN})
  set_target_properties(polder_${name} PROPERTIES
    COMPILE_OPTIONS -w EXPORT_COMPILE_COMMANDS OFF COMPILE_WARNING_AS_ERROR OFF UNITY_BUILD OFF)
  if(POLDER_INSTALL AND licence)
    install(FILES "${licence}" DESTINATION share/doc/polder RENAME LICENSE.${name})
  endif()
endfunction()
