target_sources(polder PRIVATE context.cpp platform.cpp)
target_include_directories(polder_internals INTERFACE .)

# Smaller code is no slower here, since host calls keep pushing it out of the CPU's caches.
target_compile_options(polder PRIVATE $<$<CONFIG:Release>:-Os>)

# Unoptimised, these functions would keep frames on the very stack that they swap.
set_source_files_properties(context.cpp TARGET_DIRECTORY polder PROPERTIES COMPILE_OPTIONS -O2)

if(WASI)
  target_sources(polder PRIVATE stack_protector.cpp)
  target_link_options(polder INTERFACE
    --no-wasm-opt # Or clang would run any wasm-opt that it finds, before Asyncify.
    LINKER:--export=polder_run_fibers # link.cmake needs it, even in a program that runs no fiber.
    LINKER:--stack-first LINKER:-z,stack-size=1048576 LINKER:--undefined=__stack_chk_fail)
endif()

if(EMSCRIPTEN)
  target_sources(polder PRIVATE event_loop.cpp)
  set_source_files_properties(event_loop.cpp TARGET_DIRECTORY polder PROPERTIES COMPILE_OPTIONS -O2)
  target_compile_options(polder PUBLIC $<$<COMPILE_LANGUAGE:CXX>:-fno-exceptions>)
  target_link_options(polder INTERFACE
    -O0 # Keeps Emscripten from running Binaryen before Asyncify, and puts the thread's stack lowest in memory.
    -sASSERTIONS=0 # Or that level would bring the debug libraries.
    --profiling-funcs # Asyncify needs the names.
    -sSTANDALONE_WASM -sSTACK_SIZE=1MB -sALLOW_MEMORY_GROWTH -sMAXIMUM_MEMORY=4GB
    LINKER:--undefined=polder_run)
endif()
