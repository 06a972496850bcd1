# shellcheck shell=bash
# shellcheck disable=SC2034 # For ./dev test.
# Not a preset: as `libraries`, for Debian's grpc++, and on the other wasm hosts.

is_extra=1

# shellcheck source=scripts/targets/libraries.sh
source "${root:?}/scripts/targets/libraries.sh"

run_tests() {
  need_packages chromium libcurl4-openssl-dev libgrpc++-dev libhiredis-dev libpq-dev libprotobuf-dev nginx-light redis-server
  need_component_wasmtime
  test_libraries_on_wasm wasip2
  test_libraries_on_wasm web
  load_target linux
  build grpc_clients protobuf_messages
  run_node_tests posix/grpc
}
