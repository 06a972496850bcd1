# shellcheck shell=bash
# Not a preset: other people's libraries inside `cooperative`, against their real servers. On Linux they are Debian's
# libcurl, hiredis, libpq and Asio, and on wasm the first two, built from their source.

test_libraries_on_wasm() (
  need_debian_source trixie curl
  need_debian_source trixie hiredis
  load_target "$1"
  configure
  quietly cmake -B "${root:?}/build/$1" -S "$root" \
    -DPOLDER_CURL_DIR="${cache:?}/trixie-curl/source" -DPOLDER_HIREDIS_DIR="$cache/trixie-hiredis/source"
  build library_clients
  run_node_tests posix/libraries
)

run_tests() {
  need_packages chromium curl libcurl4-openssl-dev libhiredis-dev libpq-dev nginx-light postgresql-15 redis-server
  need_component_wasmtime
  test_libraries_on_wasm wasip3
  load_target linux
  build library_clients locker postgres_recipe recipe_{asio,request_id,restart}
  run_node_tests posix/libraries recipes
}
