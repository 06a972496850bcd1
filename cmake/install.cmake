# The installed package. Each target keeps its libraries and its exports apart, so that one prefix can hold a
# native Polder and the wasm ones.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_folder share/cmake/polder)
set(library_folder "${CMAKE_INSTALL_LIBDIR}")
if(NOT POLDER_IS_NATIVE)
  set(library_folder lib/polder/${POLDER_TARGET})
endif()

get_property(libraries GLOBAL PROPERTY POLDER_LIBRARIES)
set_property(TARGET ${libraries} APPEND PROPERTY EXPORT_PROPERTIES POLDER_NEVER_PARKS)
install(TARGETS polder ${libraries} EXPORT polder ARCHIVE DESTINATION "${library_folder}")
install(EXPORT polder NAMESPACE polder:: DESTINATION ${package_folder}/${POLDER_TARGET} FILE targets.cmake)

# The calls that find again what this build took from the system.
get_property(calls GLOBAL PROPERTY POLDER_SYSTEM_DEPENDENCIES)
list(JOIN calls "\n" calls)
file(CONFIGURE OUTPUT package/dependencies.cmake CONTENT "@calls@\n" @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/package/dependencies.cmake" DESTINATION ${package_folder}/${POLDER_TARGET})

write_basic_package_version_file(package/polder-config-version.cmake COMPATIBILITY SameMajorVersion ARCH_INDEPENDENT)
install(FILES cmake/polder-config.cmake "${PROJECT_BINARY_DIR}/package/polder-config-version.cmake"
  DESTINATION ${package_folder})

# share/polder has the layout of the source tree, so that these find each other in both.
foreach(file
    backends/wasihttp/world.wit backends/wasip2/world.wit backends/wasip3/world.wit
    cmake/polder-program.cmake cmake/polder-system-libraries.cmake
    cmake/polder-toolchain-checks.cmake cmake/toolchain.cmake
    tools/gdb/polder.py wasm/compile.mjs wasm/component.mjs wasm/emscripten-toolchain.cmake
    wasm/exception-phis.mjs wasm/flags.cmake wasm/launcher.cmake wasm/link.mjs wasm/set-arguments.mjs
    wasm/wasi-toolchain.cmake web/package.json)
  cmake_path(GET file PARENT_PATH folder)
  install(FILES ${file} DESTINATION share/polder/${folder})
endforeach()
install(DIRECTORY wasm/debug wasm/prepare wasm/sysroot DESTINATION share/polder/wasm)
install(DIRECTORY tools/wasm DESTINATION share/polder/tools)
install(DIRECTORY posix/wasm/wasi/include DESTINATION share/polder/posix/wasm/wasi)
if(POLDER_SYSROOT)
  install(DIRECTORY "${POLDER_SYSROOT}/" DESTINATION share/polder/sysroot)
endif()
install(DIRECTORY web/bridge web/host DESTINATION share/polder/web USE_SOURCE_PERMISSIONS PATTERN node_modules EXCLUDE)
install(DIRECTORY starter DESTINATION share/polder PATTERN build EXCLUDE)
install(FILES CHANGELOG.md LICENSE DESTINATION share/doc/polder)

if(POLDER_IS_NATIVE AND NOT MSVC) # A wasm program also needs the steps of polder_program().
  include(cmake/pkg-config.cmake)
endif()

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_PACKAGE_FILE_NAME polder-${PROJECT_VERSION}-${POLDER_TARGET}-${CMAKE_SYSTEM_PROCESSOR})
  include(CPack)
endif()
