# shellcheck shell=bash
# shellcheck disable=SC2034 # For ./dev lint.

tidy_rank=2
has_brief_run=1

prepare() { need_wasi_compiler; }

become() {
  need_component_wasmtime
  grant_files "$@"
  # Wasmtime's command line grants the whole network or none of it.
  grants+=(-S inherit-network -S allow-ip-name-lookup)
  become_wasmtime "${bin:?}/$1.wasm" "${@:2}"
}

run_tests() {
  build_core
  need_component_wasmtime
  run_suite
  run_suite posix_suite
  run_system_tests wasi wasip2 wasm posix soak
  run_redis_tests
  run_protocol_tests_unless_brief protocols/wasi
}
