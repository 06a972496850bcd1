# shellcheck shell=bash
# Not a preset: Debian's libcurl, hiredis and libpq inside `cooperative`, against their real servers. For wasm, it
# builds the first two from their source.
# shellcheck disable=SC2034 # For ./dev test.

is_extra=1

run_tests() {
  need_packages chromium libcurl4-openssl-dev libhiredis-dev nginx-light postgresql-15 redis-server
  need_debian_source trixie curl
  need_debian_source trixie hiredis
  local name
  for name in linux wasip2 wasip3 web; do
    (
      load_target "$name"
      configure
      [[ $name == linux ]] || quietly cmake -B "${root:?}/build/$name" -S "$root" \
        -DPOLDER_CURL_DIR="${cache:?}/trixie-curl/source" -DPOLDER_HIREDIS_DIR="$cache/trixie-hiredis/source"
      build library_clients
      run_node_tests posix/libraries
    )
  done
}
