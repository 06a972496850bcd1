# The POSIX layer on wasm. Any program may use threads, so those are in the core, where the linker takes only the files that
# it needs. polder::posix adds the descriptors.

# Adds the sources, and has the linker send each call of a NAME to the __wrap_NAME that they define.
function(add_wrapping_sources target)
  list(TRANSFORM ARGN PREPEND "${CMAKE_CURRENT_SOURCE_DIR}/" OUTPUT_VARIABLE sources)
  target_sources(${target} PRIVATE ${sources})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${sources})
  foreach(source IN LISTS sources)
    file(READ "${source}" text)
    string(REGEX MATCHALL "(__wrap_|\nPOLDER_LOCKED[(])[a-z_0-9]+" names "${text}")
    list(TRANSFORM names REPLACE "^(__wrap_|\nPOLDER_LOCKED[(])" --wrap=)
    list(REMOVE_DUPLICATES names)
    list(JOIN names , options)
    if(options)
      target_link_options(${target} INTERFACE -Wl,${options})
    endif()
  endforeach()
endfunction()

target_include_directories(polder PRIVATE include)
set(threads attributes call_stack locks sleeps thread values wait_queue)
list(TRANSFORM threads REPLACE ".+" "wasm/threads/\\0.cpp")
set(always_linked call.cpp failures.cpp sleeps.cpp ${threads})
add_wrapping_sources(polder ${always_linked} wasm/threads/alarm.cpp wasm/threads/outside_signals.cpp
  wasm/threads/process.cpp wasm/threads/signals.cpp)
set_source_files_properties(${always_linked} TARGET_DIRECTORY polder PROPERTIES UNITY_GROUP threads)

set(descriptors acceptor datagrams description descriptor_calls epoll eventfd files names polling preview1 pumps socket_calls
  socket_options stream_end stream_locks table tcp transfers)
if(WASI)
  list(APPEND descriptors wasi_paths)
endif()
list(TRANSFORM descriptors REPLACE ".+" "wasm/descriptors/\\0.cpp")
_polder_add_library(posix wasm/descriptors/table.cpp)
add_wrapping_sources(polder_posix ${descriptors})

if(WASI)
  set(lacking clocks identity logging memory netdb resources signal_sets small_calls temporary_files)
  list(TRANSFORM lacking REPLACE ".+" "wasm/wasi/\\0.cpp")
  add_wrapping_sources(polder ${lacking} wasm/wasi/c11_threads.cpp)
  list(FILTER lacking EXCLUDE REGEX signal_sets)
  set_source_files_properties(${lacking} TARGET_DIRECTORY polder PROPERTIES UNITY_GROUP wasi)

  _polder_add_library(unsupported wasm/wasi/unsupported.cpp)
  target_link_libraries(polder_unsupported PUBLIC polder::polder)
  target_include_directories(polder_unsupported PRIVATE include "$<TARGET_PROPERTY:polder_internals,INTERFACE_INCLUDE_DIRECTORIES>")
  target_link_libraries(polder_posix PUBLIC polder::unsupported dl)
else()
  target_compile_options(polder_posix PUBLIC "$<BUILD_INTERFACE:-idirafter${POLDER_WASI_HEADERS}>"
    "$<INSTALL_INTERFACE:-idirafter$<INSTALL_PREFIX>/share/polder/posix/wasm/wasi/include>")
endif()
