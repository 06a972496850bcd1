# polder_program(TARGET [OPTIMISE LEVEL])
#
# Makes an executable target a Polder program for the toolchain in use: a native program, a WASI module,
# a WASI 0.2 component or a module for the web. LEVEL is what Binaryen gets after the Asyncify pass;
# the default is -Os.
function(polder_program target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" OPTIMISE "")
  target_link_libraries(${target} PRIVATE polder::polder)
  get_target_property(kind polder::polder POLDER_TARGET)
  if(NOT kind MATCHES "^(wasi|web$)")
    return()
  endif()

  get_target_property(root polder::polder POLDER_FILES)
  if(NOT arg_OPTIMISE)
    set(arg_OPTIMISE -Os)
  endif()
  _polder_find_tool(POLDER_WASM_OPT wasm-opt binaryen)
  _polder_find_tool(POLDER_WASM_MERGE wasm-merge binaryen)
  set(inputs "${root}/wasm/link.cmake")
  set(component "")
  if(kind STREQUAL "wasip2")
    _polder_find_tool(POLDER_JCO jco @bytecodealliance/jco)
    list(APPEND inputs "${root}/backends/wasip2/imports.wit")
    set(component "-DJCO=${POLDER_JCO}" "-DWIT=${root}/backends/wasip2/imports.wit")
  elseif(kind STREQUAL "web")
    add_custom_command(TARGET ${target} POST_BUILD VERBATIM
      COMMAND "${CMAKE_COMMAND}" "-DMODULE=$<TARGET_FILE:${target}>" -P "${root}/wasm/check-web-imports.cmake")
  endif()

  set_target_properties(${target} PROPERTIES SUFFIX .wasm)
  set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS ${inputs})
  add_custom_command(TARGET ${target} POST_BUILD VERBATIM
    COMMAND "${CMAKE_COMMAND}" "-DMODULE=$<TARGET_FILE:${target}>" "-DWASM_OPT=${POLDER_WASM_OPT}"
            "-DWASM_MERGE=${POLDER_WASM_MERGE}" "-DKIND=${kind}" "-DOPTIMISE=${arg_OPTIMISE}" ${component}
            -P "${root}/wasm/link.cmake")
endfunction()

function(_polder_find_tool variable name package)
  find_program(${variable} ${name})
  if(NOT ${variable})
    message(FATAL_ERROR "Polder needs ${name} to build for wasm. Install it with `npm install --global ${package}`, "
                        "or set ${variable} to its path.")
  endif()
endfunction()
