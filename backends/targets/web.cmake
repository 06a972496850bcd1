set(host web)
target_sources(polder PRIVATE browser/browser_backend.cpp browser/imports.cpp browser/supplied_file.cpp)
