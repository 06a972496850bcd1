# Windows on x86-64, with the MinGW-w64 compilers that have `std::thread`.
set(CMAKE_SYSTEM_NAME Windows)
set(CMAKE_SYSTEM_PROCESSOR x86_64)
set(CMAKE_C_COMPILER x86_64-w64-mingw32-gcc-posix)
set(CMAKE_CXX_COMPILER x86_64-w64-mingw32-g++-posix)
set(CMAKE_EXE_LINKER_FLAGS_INIT -static)

# Keeps the include paths in the compilation database, where clang-tidy's cache looks for them.
set(CMAKE_CXX_USE_RESPONSE_FILE_FOR_INCLUDES OFF)
