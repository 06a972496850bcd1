set(host web)
target_sources(polder PRIVATE browser/browser_network.cpp browser/imports.cpp browser/supplied_file.cpp)
