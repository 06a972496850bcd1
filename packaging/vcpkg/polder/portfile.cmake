# An overlay port, which builds the checkout that it lies in.
get_filename_component(SOURCE_PATH "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
vcpkg_check_linkage(ONLY_STATIC_LIBRARY)
vcpkg_check_features(OUT_FEATURE_OPTIONS options
  FEATURES http POLDER_BUILD_HTTP tls POLDER_BUILD_TLS websocket POLDER_BUILD_WEBSOCKET)

vcpkg_cmake_configure(SOURCE_PATH "${SOURCE_PATH}"
  OPTIONS ${options} -DPOLDER_BUILD_EXAMPLES=OFF -DPOLDER_BUILD_TESTS=OFF)
vcpkg_cmake_install()

# vcpkg_cmake_config_fixup would move the package's files, which find each other by relative paths.
file(GLOB exports RELATIVE "${CURRENT_PACKAGES_DIR}/debug"
  "${CURRENT_PACKAGES_DIR}/debug/share/cmake/polder/*/targets-debug.cmake")
foreach(file IN LISTS exports)
  file(RENAME "${CURRENT_PACKAGES_DIR}/debug/${file}" "${CURRENT_PACKAGES_DIR}/${file}")
  vcpkg_replace_string("${CURRENT_PACKAGES_DIR}/${file}" "\${_IMPORT_PREFIX}/lib/" "\${_IMPORT_PREFIX}/debug/lib/")
endforeach()
file(REMOVE_RECURSE "${CURRENT_PACKAGES_DIR}/debug/include" "${CURRENT_PACKAGES_DIR}/debug/share"
  "${CURRENT_PACKAGES_DIR}/share/doc")
vcpkg_fixup_pkgconfig()
vcpkg_install_copyright(FILE_LIST "${SOURCE_PATH}/LICENSE")
file(INSTALL "${CMAKE_CURRENT_LIST_DIR}/usage" DESTINATION "${CURRENT_PACKAGES_DIR}/share/${PORT}")
