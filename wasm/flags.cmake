# How all code for wasm must be compiled. The toolchain files give it to every target, and not by way of
# CMAKE_CXX_FLAGS, which a user may replace.

# Without it, Clang silently drops every `catch`.
set(POLDER_EXCEPTION_FLAGS -fwasm-exceptions)

# Without the last two, Clang makes each thread-local a plain global.
set(POLDER_WASM_FLAGS ${POLDER_EXCEPTION_FLAGS} -matomics -mbulk-memory)
if(WASI)
  list(APPEND POLDER_WASM_FLAGS -mllvm=-wasm-enable-sjlj)
else()
  list(APPEND POLDER_WASM_FLAGS -ftls-model=local-exec) # Or another file's thread-local would have a fixed address.
endif()

cmake_path(GET CMAKE_CURRENT_LIST_DIR PARENT_PATH POLDER_WASI_HEADERS)
string(APPEND POLDER_WASI_HEADERS /posix/wasm/wasi/include)

include("${CMAKE_CURRENT_LIST_DIR}/launcher.cmake")
