if(WASI OR EMSCRIPTEN) # For a toolchain file that is not Polder's.
  include("${CMAKE_CURRENT_LIST_DIR}/../wasm/launcher.cmake")
endif()

# polder_program(TARGET [OPTIMISE LEVEL] [NO_ENVIRONMENT] [WEB_FILES FILE...])
#
# Makes an executable target a Polder program for the toolchain in use: a native program, a WASI module,
# a component or a module for the web. LEVEL is what Binaryen gets after the Asyncify pass;
# the default is -Oz. For the web, WEB_FILES are copied beside the module, and so is the host script, as
# polder/host/polder.js. With NO_ENVIRONMENT, a wasi:http service does not ask its host for variables.
#
# A static C library with the property POLDER_NEVER_PARKS is left out of Asyncify, wherever the program links it.
# The variable POLDER_CHECK_PARKING makes programs check every call in all that is left out.
function(polder_program target)
  cmake_parse_arguments(PARSE_ARGV 1 arg NO_ENVIRONMENT OPTIMISE WEB_FILES)
  if(arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "polder_program takes OPTIMISE, NO_ENVIRONMENT and WEB_FILES, and not: ${arg_UNPARSED_ARGUMENTS}")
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
  file(GLOB inputs "${root}/wasm/*.mjs" "${root}/wasm/*/*.mjs")
  list(TRANSFORM arg_OPTIMISE PREPEND --optimise= OUTPUT_VARIABLE options)
  _polder_find_llvm(llvm)
  list(APPEND options "--llvm=${llvm}" $<$<CONFIG:Debug>:--check-null>)
  if(POLDER_CHECK_PARKING)
    list(APPEND options --check-parking)
  endif()
  if(kind MATCHES "^(wasip2|wasip3|wasihttp)$")
    _polder_find_tool(POLDER_JCO jco @bytecodealliance/jco)
    list(APPEND inputs "${root}/backends/${kind}/world.wit")
    list(APPEND options "--jco=${POLDER_JCO}")
  elseif(kind STREQUAL "web" AND arg_WEB_FILES)
    _polder_copy_web_files(${target} "${root}" ${arg_WEB_FILES})
  endif()

  if(kind STREQUAL "wasihttp" AND arg_NO_ENVIRONMENT)
    target_link_options(${target} PRIVATE LINKER:--undefined=polder_no_environment)
  endif()

  set_target_properties(${target} PROPERTIES SUFFIX .wasm)
  set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS ${inputs})
  set(map "${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/${target}-$<CONFIG>.map")
  target_link_options(${target} PRIVATE "LINKER:-Map=${map}")
  # Later, since the program may link more after this call.
  cmake_language(EVAL CODE "cmake_language(DEFER CALL _polder_find_libraries_that_never_park ${target})")
  add_custom_command(TARGET ${target} POST_BUILD VERBATIM COMMAND_EXPAND_LISTS
    COMMAND "${POLDER_NODE}" "${root}/wasm/link.mjs" "$<TARGET_FILE:${target}>" --target=${kind} "--map=${map}"
            "--wasm-opt=${POLDER_WASM_OPT}" ${options} "$<GENEX_EVAL:$<TARGET_PROPERTY:${target},_POLDER_NEVER_PARKS>>")
endfunction()

function(_polder_find_libraries_that_never_park program)
  get_property(pending TARGET ${program} PROPERTY LINK_LIBRARIES)
  set(seen "")
  while(NOT "${pending}" STREQUAL "")
    list(POP_FRONT pending item)
    string(REGEX REPLACE "\\$<[A-Z_]+:|>" "" item "${item}") # Such as $<LINK_ONLY:name>.
    if(NOT TARGET "${item}" OR item IN_LIST seen)
      continue()
    endif()
    list(APPEND seen ${item})
    get_property(needed TARGET ${item} PROPERTY INTERFACE_LINK_LIBRARIES)
    list(APPEND pending ${needed})
    get_property(never_parks TARGET ${item} PROPERTY POLDER_NEVER_PARKS)
    get_property(type TARGET ${item} PROPERTY TYPE)
    if(never_parks AND NOT type MATCHES "^(STATIC|UNKNOWN)_LIBRARY$")
      message(FATAL_ERROR "POLDER_NEVER_PARKS is for static libraries, and ${item} is not one.")
    elseif(never_parks)
      set_property(TARGET ${program} APPEND PROPERTY _POLDER_NEVER_PARKS "--never-parks=$<TARGET_FILE_NAME:${item}>")
    endif()
  endwhile()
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

# The folder of llvm-symbolizer and llvm-dwarfdump, which only a program with -g needs. Empty leaves it to the PATH.
function(_polder_find_llvm variable)
  file(REAL_PATH "${CMAKE_CXX_COMPILER}" compiler)
  cmake_path(GET compiler PARENT_PATH folder)
  # An emsdk and conda-forge each keep LLVM somewhere above emcc.
  find_program(POLDER_LLVM_SYMBOLIZER llvm-symbolizer HINTS "${folder}" "${folder}/../bin" "${folder}/../../bin")
  cmake_path(GET POLDER_LLVM_SYMBOLIZER PARENT_PATH folder)
  set(${variable} "${folder}" PARENT_SCOPE)
endfunction()
