# Writes polder.pc, polder-http.pc and so on, from what the CMake targets link.

# Appends to `flags` the linker flags for the target and all that it needs. Of repeats, the last must stay.
function(_polder_collect_link_flags item)
  if(item STREQUAL "Threads::Threads")
    list(APPEND flags -pthread)
  elseif(NOT TARGET "${item}")
    if(item MATCHES "^[A-Za-z0-9_]+$") # The rest are generator expressions for this build alone.
      list(APPEND flags -l${item})
    endif()
  else()
    get_target_property(type ${item} TYPE)
    get_target_property(is_imported ${item} IMPORTED)
    get_target_property(original ${item} ALIASED_TARGET)
    if(original)
      set(item ${original})
    endif()
    if(NOT type STREQUAL "INTERFACE_LIBRARY" AND is_imported)
      get_target_property(location ${item} LOCATION)
      cmake_path(GET location PARENT_PATH folder)
      cmake_path(GET location STEM name)
      string(REGEX REPLACE "^lib" "" name "${name}")
      if(NOT folder IN_LIST CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES)
        list(APPEND flags "-L${folder}")
      endif()
      list(APPEND flags -l${name})
    elseif(NOT type STREQUAL "INTERFACE_LIBRARY")
      list(APPEND flags -l${item})
    endif()
    get_property(needed TARGET ${item} PROPERTY INTERFACE_LINK_LIBRARIES)
    list(TRANSFORM needed REPLACE "^\\$<LINK_ONLY:(.*)>$" "\\1")
    foreach(each IN LISTS needed)
      _polder_collect_link_flags("${each}")
    endforeach()
  endif()
  set(flags "${flags}" PARENT_SCOPE)
endfunction()

get_property(link_options TARGET polder PROPERTY INTERFACE_LINK_OPTIONS)
list(TRANSFORM link_options REPLACE "^LINKER:" "-Wl,")
set(up "${CMAKE_INSTALL_PREFIX}")
cmake_path(RELATIVE_PATH up BASE_DIRECTORY "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig")

foreach(target polder polder_grpc polder_http polder_posix polder_simulation polder_tls polder_websocket)
  if(NOT TARGET ${target})
    continue()
  endif()
  set(flags "")
  _polder_collect_link_flags(${target})
  list(REVERSE flags)
  list(REMOVE_DUPLICATES flags)
  list(REVERSE flags)
  list(APPEND flags ${link_options})
  list(JOIN flags " " flags)
  string(REPLACE _ - name ${target})
  file(GENERATE OUTPUT package/${name}.pc CONTENT "prefix=\${pcfiledir}/${up}

Name: ${name}
Description: ${PROJECT_DESCRIPTION}. Compile with -std=c++23 or later.
Version: ${PROJECT_VERSION}
Cflags: -I\${prefix}/include $<JOIN:$<TARGET_PROPERTY:polder,INTERFACE_COMPILE_OPTIONS>, >
Libs: -L\${pcfiledir}/.. ${flags}
" TARGET polder)
  install(FILES "${PROJECT_BINARY_DIR}/package/${name}.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
endforeach()
