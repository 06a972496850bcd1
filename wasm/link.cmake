# Turns a linked module into one whose fibers can switch, in place. Run with `cmake -P`, and:
#   MODULE, WASM_OPT, WASM_MERGE   paths
#   KIND                           wasip1, wasip2 or web
#   OPTIMISE                       Binaryen's level, such as -Oz
#   JCO, WIT                       paths, to go on and make a WASI 0.2 component
# If the environment has POLDER_WASM_CACHE, results are kept in that folder and used again.
cmake_minimum_required(VERSION 3.25)

# Work on another name, so that a failure leaves nothing that looks finished.
set(work "${MODULE}.tmp")
file(RENAME "${MODULE}" "${work}")

# These steps take longer than compiling, and no compiler cache sees them.
if(NOT "$ENV{POLDER_WASM_CACHE}" STREQUAL "")
  set(key "${KIND};${WASM_OPT};${JCO};${OPTIMISE}")
  foreach(input "${work}" "${CMAKE_CURRENT_LIST_FILE}" "${CMAKE_CURRENT_LIST_DIR}/strip-component.mjs" ${WIT})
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

# Binaryen 132 gives the handler's call a wrong type in memory, though it writes it correctly. The next
# step validates the result.
run("${WASM_OPT}" "${work}" -o "${work}" -g --strip-dwarf --print-features --no-validation
    --stack-check --pass-arg=stack-check-handler@stack_check_failed)
if(output MATCHES "--enable-exception-handling")
  message(FATAL_ERROR "${MODULE} uses wasm exceptions, which Asyncify cannot take. "
                      "Build every part without -fwasm-exceptions and -mexception-handling.")
elseif(output MATCHES "--enable-tail-call")
  message(FATAL_ERROR "${MODULE} uses tail calls, which Asyncify cannot take. Build every part without -mtail-call.")
endif()
string(REGEX MATCHALL "--enable-[a-z0-9-]+" features "${output}")

# The stack check imports its handler from `env` and exports its setter. Merging the module under that
# name joins both to the module's own code.
run("${WASM_MERGE}" "${work}" env -o "${work}" -g ${features})

# Asyncify takes every indirect call for one that may park, and then instruments all its callers. Those in
# these functions never do. Without this list, anything that allocates, prints or aborts would pay.
set(never_parks
  "operator new*" "std::terminate*" "std::*::__release_weak*" "__cxxabiv1::*" __dynamic_cast
  vfprintf __vfprintf_internal fwrite __fwritex fflush __overflow __stdio_exit
  "polder::detail::Handle::~Handle*" "polder::wasi::*"
  "polder::detail::(anonymous namespace)::address_from*"
  "polder::detail::(anonymous namespace)::Connection::set_option*"
  "polder::detail::Wasip2Backend::~*" "polder::detail::WasiBackend::~*"
  "std::__2::shared_ptr<polder::detail::Scheduler>::*" "std::__2::shared_ptr<polder::detail::*Backend>::*"
  "polder::detail::ChannelCore::try_transfer*" "polder::detail::IdleWorkers::*" "polder::detail::ThreadPool::*")
# A pattern also takes the function's lambdas, unless it ends with the parameters.
# On WASI these only ever run on the thread's own stack, which is never unwound. On the web it is.
if(NOT KIND STREQUAL "web")
  list(APPEND never_parks _start main __main_void __original_main
    "polder::Runtime::run_first_fiber(*source_location)" "polder::Runtime::stop*"
    "polder::Runtime::State::*" "polder::detail::Scheduler::*"
    "polder::detail::Worker::run*" "polder::detail::Worker::find_fiber*" "polder::detail::Worker::tick*"
    "polder::detail::Worker::sleep*" "polder::detail::Worker::poll*" "polder::detail::WasiBackend::poll*"
    "polder::detail::WasiBackend::fire*" "polder::detail::WasiBackend::run_postponed*"
    "polder::detail::Wasip2Backend::poll*" "polder::detail::Wasip2Backend::finish*")
endif()
list(JOIN never_parks "," never_parks)

# Nothing may be optimised before this pass: inlining would merge the functions that it must tell apart.
run("${WASM_OPT}" "${work}" -o "${work}" ${features} --asyncify --pass-arg=asyncify-ignore-imports
    "--pass-arg=asyncify-removelist@polder_run_fibers,polder_on_stack_overflow,${never_parks}" ${OPTIMISE})

if(JCO)
  run("${JCO}" embed "${work}" --wit "${WIT}" -o "${work}")
  run("${JCO}" new "${work}" --wasi-command -o "${work}")
  if(NOT "-g" IN_LIST OPTIMISE)
    run(node "${CMAKE_CURRENT_LIST_DIR}/strip-component.mjs" "${work}")
  endif()
endif()
if(cached)
  file(MAKE_DIRECTORY "$ENV{POLDER_WASM_CACHE}")
  string(RANDOM suffix)
  file(COPY_FILE "${work}" "${cached}.${suffix}")
  file(RENAME "${cached}.${suffix}" "${cached}")
endif()
file(RENAME "${work}" "${MODULE}")
