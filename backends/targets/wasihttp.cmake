set(host wasihttp)
include(waitables/bindings.cmake)
_polder_add_wasi_bindings("wasi:http/types@0.3.0=http"
  wasihttp/c_library.cpp wasihttp/no_environment.cpp wasihttp/tasks.cpp wasihttp/wasihttp_network.cpp)
