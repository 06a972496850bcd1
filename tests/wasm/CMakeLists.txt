# Programs for tests/system/wasm.
find_path(POLDER_JSON_INCLUDE_DIR nlohmann/json.hpp PATHS /usr/local/include /usr/include NO_CMAKE_FIND_ROOT_PATH)
if(POLDER_JSON_INCLUDE_DIR AND NOT POLDER_IS_NATIVE)
  # Through a link, to leave out the C library's headers that lie beside it.
  file(MAKE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/json")
  file(CREATE_LINK "${POLDER_JSON_INCLUDE_DIR}/nlohmann" "${CMAKE_CURRENT_BINARY_DIR}/json/nlohmann" SYMBOLIC)
  add_library(json_headers INTERFACE)
  target_include_directories(json_headers SYSTEM INTERFACE "${CMAKE_CURRENT_BINARY_DIR}/json")
endif()

if(CMAKE_CXX_FLAGS MATCHES "-fno-exceptions" OR NOT POLDER_TARGET MATCHES "^(linux|wasi.*|web)$")
  return()
endif()

# Built on demand, since it needs Node.js. The Linux one gives the traces that the others must match.
set(POLDER_RANDOM_PROGRAMS 18 CACHE STRING "How many seeds random_exceptions has")
add_custom_command(OUTPUT random_programs.cpp DEPENDS write-random-programs.js VERBATIM
  COMMAND node "${CMAKE_CURRENT_SOURCE_DIR}/write-random-programs.js" ${POLDER_RANDOM_PROGRAMS} random_programs.cpp)
add_custom_target(random_programs DEPENDS random_programs.cpp)
function(add_random_program name)
  add_executable(${name} EXCLUDE_FROM_ALL random_programs.cpp random_main.cpp)
  add_dependencies(${name} random_programs)
  target_include_directories(${name} PRIVATE .)
  set_target_properties(${name} PROPERTIES UNITY_BUILD OFF)
endfunction()
set_source_files_properties("${CMAKE_CURRENT_BINARY_DIR}/random_programs.cpp" PROPERTIES COMPILE_OPTIONS -w)
add_random_program(random_exceptions)
polder_program(random_exceptions OPTIMISE -O1)
if(POLDER_IS_NATIVE)
  return()
endif()

if(POLDER_TARGET STREQUAL "wasip1")
  add_random_program(random_exceptions_exnref)
  target_compile_options(random_exceptions_exnref PRIVATE -mllvm=-wasm-use-legacy-eh=false)
  polder_program(random_exceptions_exnref OPTIMISE -O1)

  # As the linker leaves it, for tests/system/mutants.
  add_random_program(random_exceptions_unprepared)
  target_link_libraries(random_exceptions_unprepared PRIVATE polder::polder)
  target_link_options(random_exceptions_unprepared PRIVATE LINKER:-Map=bin/random_exceptions_unprepared.map)
endif()

add_executable(crashes crashes.cpp)
target_compile_options(crashes PRIVATE -g)
target_link_options(crashes PRIVATE -g) # Or Emscripten would strip it.
polder_program(crashes)

# The mark must be found through another library's private link.
add_library(never_parks STATIC never_parks.cpp)
set_target_properties(never_parks PROPERTIES POLDER_NEVER_PARKS TRUE)
add_library(uses_never_parks INTERFACE)
target_link_libraries(uses_never_parks INTERFACE $<LINK_ONLY:never_parks>)
add_executable(wasm_scenarios scenarios.cpp)
polder_program(wasm_scenarios OPTIMISE -O0)
target_link_libraries(wasm_scenarios PRIVATE uses_never_parks)

if(TARGET json_headers AND TARGET polder::http)
  add_executable(json_service json_service.cpp)
  target_link_libraries(json_service PRIVATE json_headers polder::http)
  polder_program(json_service OPTIMISE -O0)
endif()
