target_sources(polder PRIVATE context.cpp platform.cpp)
target_include_directories(polder_internals INTERFACE .)

# Unoptimised, these functions would keep frames on the very stack that they swap.
set_source_files_properties(context.cpp TARGET_DIRECTORY polder PROPERTIES COMPILE_OPTIONS -O2)

# Polder's toolchain files give this to all code, and here it reaches users of other ones. It only chooses
# how exceptions work, so -fno-exceptions still turns them off.
target_compile_options(polder PUBLIC -fwasm-exceptions)
if(NOT CMAKE_CXX_FLAGS MATCHES "-fno-exceptions")
  set(has_exceptions TRUE)
  target_sources(polder PRIVATE exception_memory.cpp)
endif()

if(WASI)
  target_compile_options(polder PUBLIC -mllvm=-wasm-enable-sjlj)
  target_link_options(polder INTERFACE
    --no-wasm-opt # Or clang would run any wasm-opt that it finds, before Asyncify.
    LINKER:--undefined=polder_on_stack_overflow # link.cmake needs its file, even in a program that runs no fiber.
    LINKER:--stack-first LINKER:-z,stack-size=1048576)
  if(POLDER_WASI_IS_DEBIANS)
    add_subdirectory(debian)
  else()
    target_link_libraries(polder INTERFACE setjmp)
    if(has_exceptions)
      target_link_options(polder INTERFACE -fwasm-exceptions) # It selects wasi-sdk's libraries.
      target_link_libraries(polder INTERFACE unwind)
    endif()
  endif()
endif()

if(POLDER_TARGET MATCHES "^(web|wasihttp)$")
  target_sources(polder PRIVATE event_loop.cpp)
  set_source_files_properties(event_loop.cpp TARGET_DIRECTORY polder PROPERTIES COMPILE_OPTIONS -O2)
endif()

if(EMSCRIPTEN)
  target_link_options(polder INTERFACE
    $<IF:$<BOOL:${has_exceptions}>,-fwasm-exceptions,-sSUPPORT_LONGJMP=wasm>
    -O0 # Keeps Emscripten from running Binaryen before Asyncify, and puts the thread's stack lowest in memory.
    -sASSERTIONS=0 # Or that level would bring the debug libraries.
    --profiling-funcs # Asyncify needs the names.
    -sSTANDALONE_WASM -sSTACK_SIZE=1MB -sALLOW_MEMORY_GROWTH -sMAXIMUM_MEMORY=4GB
    LINKER:--undefined=polder_run LINKER:--undefined=polder_on_stack_overflow)
endif()
