target_sources(polder PRIVATE context.cpp platform.cpp)
target_include_directories(polder_internals INTERFACE .)

# Unoptimised, these functions would keep frames on the very stack that they swap.
set_source_files_properties(context.cpp TARGET_DIRECTORY polder PROPERTIES COMPILE_OPTIONS -O2)

if(WASI)
  target_sources(polder PRIVATE stack_protector.cpp)
  target_link_options(polder INTERFACE
    --no-wasm-opt # Or clang would run any wasm-opt that it finds, before Asyncify.
    LINKER:--stack-first LINKER:-z,stack-size=1048576 LINKER:--undefined=__stack_chk_fail)
endif()
