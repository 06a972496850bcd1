# Turns a linked module into one whose fibers can switch, in place. Run with `cmake -P`, and:
#   MODULE, MAP                    paths of the linker's output and of its map
#   NODE, WASM_OPT, WASM_MERGE     paths of the tools
#   NEVER_PARKS                    the file names of the libraries that have POLDER_NEVER_PARKS
#   CHECK_PARKING                  whether to check every call in what Asyncify skips
#   OPTIMISE                       Binaryen's level, such as -Oz
#   JCO, WIT                       paths, to go on and make a component
#   ADAPTER                        jco's option for the preview 1 adapter, if the component needs one
# If the environment has POLDER_WASM_CACHE, results are kept in that folder and used again.
cmake_minimum_required(VERSION 3.25)

# Work on another name, so that a failure leaves nothing that looks finished.
set(work "${MODULE}.tmp")
file(RENAME "${MODULE}" "${work}")

# These steps take longer than compiling, and no compiler cache sees them.
if(NOT "$ENV{POLDER_WASM_CACHE}" STREQUAL "")
  set(key "${WASM_OPT};${JCO};${ADAPTER};${OPTIMISE};${NEVER_PARKS};${CHECK_PARKING}")
  file(GLOB tools "${CMAKE_CURRENT_LIST_DIR}/*.mjs" "${CMAKE_CURRENT_LIST_DIR}/prepare/*.mjs")
  foreach(input "${work}" "${CMAKE_CURRENT_LIST_FILE}" ${tools} ${WIT})
    file(SHA256 "${input}" digest)
    string(SHA256 key "${key};${digest}")
  endforeach()
  set(cached "$ENV{POLDER_WASM_CACHE}/${key}.wasm")
  if(EXISTS "${cached}")
    file(TOUCH "${cached}")
    file(COPY_FILE "${cached}" "${MODULE}")
    file(REMOVE "${work}")
    return()
  endif()
endif()

function(run)
  execute_process(COMMAND ${ARGV} RESULT_VARIABLE status OUTPUT_VARIABLE output ERROR_VARIABLE output)
  if(NOT status EQUAL 0)
    string(SUBSTRING "${output}" 0 2000 output)
    message(FATAL_ERROR "${ARGV0} failed on ${MODULE}:\n${output}")
  endif()
  set(output "${output}" PARENT_SCOPE)
endfunction()

file(STRINGS "${work}" function_names REGEX "polder_on_stack_overflow" LIMIT_COUNT 1)
if(NOT function_names)
  message(FATAL_ERROR "${MODULE} was stripped or optimised before Asyncify, so its fibers could not switch. "
                      "Link it without -s and --strip-all, and let nothing else run wasm-opt on it.")
endif()

file(STRINGS "${work}" wrappers REGEX "[.]command_export" LIMIT_COUNT 1)
if(wrappers)
  message(FATAL_ERROR "${MODULE} would run its constructors on every call from the host. "
                      "Use wasi-sdk 33 or later, or Polder's wasi-toolchain.cmake.")
endif()

# Lowers exceptions, which Asyncify cannot take, and puts ".parks" in the names of the functions that may park.
list(TRANSFORM NEVER_PARKS PREPEND --never-parks= OUTPUT_VARIABLE options)
if(CHECK_PARKING)
  list(APPEND options --check-parking)
endif()
run("${NODE}" "${CMAKE_CURRENT_LIST_DIR}/prepare/main.mjs" "${work}" "${MAP}" ${options})

# Binaryen 132 gives the handler's call a wrong type in memory, though it writes it correctly. The next
# step validates the result.
run("${WASM_OPT}" "${work}" -o "${work}" -g --strip-dwarf --print-features --no-validation
    --stack-check --pass-arg=stack-check-handler@stack_check_failed)
if(output MATCHES "--enable-tail-call")
  message(FATAL_ERROR "${MODULE} uses tail calls, which Asyncify cannot take. Build every part without -mtail-call.")
endif()
string(REGEX MATCHALL "--enable-[a-z0-9-]+" features "${output}")

# The stack check imports its handler from `env` and exports its setter. Merging the module under that
# name joins both to the module's own code.
run("${WASM_MERGE}" "${work}" env -o "${work}" -g ${features})

# Nothing may be optimised before this pass: inlining would merge the functions that it must tell apart.
run("${WASM_OPT}" "${work}" -o "${work}" ${features} --asyncify --pass-arg=asyncify-ignore-imports
    --pass-arg=asyncify-onlylist@*.parks* ${OPTIMISE})

if(JCO)
  run("${JCO}" embed "${work}" --wit "${WIT}" -o "${work}")
  run("${JCO}" new "${work}" ${ADAPTER} -o "${work}")
  if(NOT "-g" IN_LIST OPTIMISE)
    run("${NODE}" "${CMAKE_CURRENT_LIST_DIR}/strip-component.mjs" "${work}")
  endif()
endif()
if(cached)
  file(MAKE_DIRECTORY "$ENV{POLDER_WASM_CACHE}")
  string(RANDOM suffix)
  file(COPY_FILE "${work}" "${cached}.${suffix}")
  file(RENAME "${cached}.${suffix}" "${cached}")
endif()
file(RENAME "${work}" "${MODULE}")
