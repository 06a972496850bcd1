target_sources(polder PRIVATE context.cpp crash.cpp entry.cpp platform.cpp thread_locals.cpp)
target_include_directories(polder_internals INTERFACE .)

# Unoptimised, these functions would keep frames on the very stack that they swap.
set_source_files_properties(context.cpp event_loop.cpp TARGET_DIRECTORY polder PROPERTIES COMPILE_OPTIONS -O2)

# Polder's toolchain files give these to all code, and here they reach users of other ones. They only choose
# how exceptions work, so -fno-exceptions still turns them off.
target_compile_options(polder PUBLIC ${POLDER_WASM_FLAGS})
if(NOT CMAKE_CXX_FLAGS MATCHES "-fno-exceptions")
  set(has_exceptions TRUE)
  target_sources(polder PRIVATE exception_memory.cpp)
endif()

# link.mjs needs the relocations, and those two files even in a program that runs no fiber.
target_link_options(polder INTERFACE -Wl,--emit-relocs,--undefined=polder_start,--undefined=polder_on_stack_overflow)

if(POLDER_TARGET MATCHES "^(web|wasihttp)$")
  target_sources(polder PRIVATE event_loop.cpp)
endif()
if(POLDER_TARGET STREQUAL "web")
  set_source_files_properties(event_loop.cpp TARGET_DIRECTORY polder PROPERTIES COMPILE_DEFINITIONS POLDER_WEB)
  target_link_options(polder INTERFACE -Wl,--undefined=polder_run)
endif()

if(WASI)
  target_include_directories(polder SYSTEM PUBLIC "$<BUILD_INTERFACE:${POLDER_WASI_HEADERS}>"
    $<INSTALL_INTERFACE:share/polder/posix/wasm/wasi/include>)
  target_link_options(polder INTERFACE
    --no-wasm-opt # Or clang would run any wasm-opt that it finds, before Asyncify.
    -Wl,--stack-first,-z,stack-size=1048576
    $<$<BOOL:${has_exceptions}>:-fwasm-exceptions>) # It selects wasi-sdk's libraries.
  target_link_libraries(polder INTERFACE setjmp unwind)
else()
  target_link_options(polder INTERFACE
    $<IF:$<BOOL:${has_exceptions}>,-fwasm-exceptions,-sSUPPORT_LONGJMP=wasm>
    -O0 # Keeps Emscripten from running Binaryen before Asyncify, and puts the thread's stack lowest in memory.
    -sASSERTIONS=0 # Or that level would bring the debug libraries.
    --profiling-funcs # Asyncify needs the names.
    -sSTANDALONE_WASM -sSTACK_SIZE=1MB -sALLOW_MEMORY_GROWTH -sMAXIMUM_MEMORY=4GB)
endif()
