# polder_program(TARGET [OPTIMISE LEVEL] [WEB_FILES FILE...])
#
# Makes an executable target a Polder program for the toolchain in use: a native program, a WASI module,
# a WASI 0.2 component or a module for the web. LEVEL is what Binaryen gets after the Asyncify pass;
# the default is -Oz. For the web, WEB_FILES are copied beside the module, and so is the host script, as
# polder/host/polder.js.
function(polder_program target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" OPTIMISE WEB_FILES)
  if(arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "polder_program takes OPTIMISE and WEB_FILES, and not: ${arg_UNPARSED_ARGUMENTS}")
  endif()
  target_link_libraries(${target} PRIVATE polder::polder)
  get_target_property(kind polder::polder POLDER_TARGET)
  if(NOT kind MATCHES "^(wasi|web$)")
    return()
  endif()

  cmake_path(GET CMAKE_CURRENT_FUNCTION_LIST_DIR PARENT_PATH root)
  if(NOT arg_OPTIMISE)
    set(arg_OPTIMISE -Oz)
  endif()
  _polder_find_tool(POLDER_WASM_OPT wasm-opt binaryen)
  _polder_find_tool(POLDER_WASM_MERGE wasm-merge binaryen)
  set(inputs "${root}/wasm/link.cmake")
  set(component "")
  if(kind STREQUAL "wasip2")
    _polder_find_tool(POLDER_JCO jco @bytecodealliance/jco)
    list(APPEND inputs "${root}/backends/wasip2/imports.wit" "${root}/wasm/strip-component.mjs")
    set(component "-DJCO=${POLDER_JCO}" "-DWIT=${root}/backends/wasip2/imports.wit")
  elseif(kind STREQUAL "web")
    add_custom_command(TARGET ${target} POST_BUILD VERBATIM
      COMMAND "${CMAKE_COMMAND}" "-DMODULE=$<TARGET_FILE:${target}>" -P "${root}/wasm/check-web-imports.cmake")
    if(arg_WEB_FILES)
      _polder_copy_web_files(${target} "${root}" ${arg_WEB_FILES})
    endif()
  endif()

  set_target_properties(${target} PROPERTIES SUFFIX .wasm)
  set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS ${inputs})
  add_custom_command(TARGET ${target} POST_BUILD VERBATIM
    COMMAND "${CMAKE_COMMAND}" "-DMODULE=$<TARGET_FILE:${target}>" "-DWASM_OPT=${POLDER_WASM_OPT}"
            "-DWASM_MERGE=${POLDER_WASM_MERGE}" "-DKIND=${kind}" "-DOPTIMISE=${arg_OPTIMISE}" ${component}
            -P "${root}/wasm/link.cmake")
endfunction()

# A target of its own, so that a change to a page needs no new link.
function(_polder_copy_web_files target root)
  set(site "$<TARGET_FILE_DIR:${target}>")
  add_custom_target(${target}_web_files ALL VERBATIM WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
    COMMAND "${CMAKE_COMMAND}" -E copy_directory "${root}/web/host" "${site}/polder/host"
    COMMAND "${CMAKE_COMMAND}" -E copy_directory "${root}/web/bridge/protocol" "${site}/polder/bridge/protocol"
    COMMAND "${CMAKE_COMMAND}" -E copy_if_different ${ARGN} "${site}")
  add_dependencies(${target}_web_files ${target})
endfunction()

function(_polder_find_tool variable name package)
  find_program(${variable} ${name})
  if(NOT ${variable})
    message(FATAL_ERROR "Polder needs ${name} to build for wasm. Install it with `npm install --global ${package}`, "
                        "or set ${variable} to its path.")
  endif()
endfunction()
